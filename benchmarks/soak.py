"""Long runs against a real server on loopback. Set RINGFENCE_STT_MODEL.

python benchmarks/soak.py turns [10000]    keyed turns with random faults: counts leaks to the model, and silent turns
python benchmarks/soak.py calls [1000]     short spoken calls on every line: memory, descriptors and processes
"""

import asyncio
import collections
import contextlib
import json
import random
import sys
import tempfile
import time
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from carrier import CREDENTIALS, phone
from phones import EVERY_LINE, LINES
from postgres import Postgres
from support import Server, holdings, until

# The first key of a turn picks its fault. Only "0" to "2" may pass, and the guard adds a word to show that it ran.
AGENT = """
import asyncio, os
from ringfence import *
from ringfence_voice.testing.faults import FAULTS

def guard(user, messages, channel):
    text = text_of(messages)
    if text[0] == "3": return Block("Not that.")
    if text[0] == "4": return list(FAULTS.values())[int(text[1:]) % len(FAULTS)]()
    if text[0] == "1": user.increment("turns")
    return Proceed([TextMessage(text + " checked")])

def rewrite(user, message, response, channel):
    if message.startswith("21"): os._exit(1)
    return Rewrite(response)

async def model(conversation):
    with open(os.environ["SEEN"], "a") as seen:
        seen.writelines(each["content"] + "\\n" for each in conversation if each["role"] == "user")
    text = conversation[-1]["content"]
    yield "Number "
    if text.startswith("22"): raise ConnectionError
    if text.startswith("23"): await asyncio.Event().wait()
    yield text[-11:-8] + "."

agent = Agent(model=model, timeout=0.5, model_timeout=0.5, max_history_chars=100, phrases=Phrases(holding=""),
              pre_processors=[PreProcessor(name="guard", execute=guard)],
              post_processors=[PostProcessor(name="rewrite", execute=rewrite, required=True)])
"""
CALLERS = 8
SILENT_AFTER_S = 12


async def wreck(server, postgres, tally):
    """Kills one of the server's children every second or so, and now and then stops the database."""
    while True:
        await asyncio.sleep(random.uniform(0.3, 1.7))
        if random.random() < 0.05:
            tally["database stops"] += 1
            await asyncio.to_thread(postgres.stop)
            try:
                await asyncio.sleep(1)
            finally:
                await asyncio.to_thread(postgres.start)
            continue
        with contextlib.suppress(psutil.Error, IndexError):
            random.choice(server.process.children(recursive=True)).kill()
            tally["processes killed"] += 1


async def turns(folder, count):
    (folder / "app.py").write_text(AGENT)
    numbers, tally, seen = iter(range(count)), collections.Counter(), folder / "seen"

    async def keep_talking():
        while tally["turns"] < count:
            async with phone(server, From=f"+1555{random.randrange(10**6)}") as call:
                tally["calls"] += 1
                while not call.closed_at and (number := next(numbers, None)) is not None:
                    kind = random.choices(["0", "1", "21", "22", "23", "3", "4"], [40, 25, 4, 4, 2, 10, 15])[0]
                    call.audio.clear()
                    clears, played_at = call.clears, call.dry_at or 0

                    def is_last_reply_over(clears=clears, played_at=played_at):
                        return call.clears > clears or time.monotonic() > played_at  # an apology is never cut off

                    tally["turns"] += 1
                    with contextlib.suppress(ConnectionError):
                        await call.press(f"{kind}{number:05}#")
                    try:
                        # What is left of the last reply does not count as this one's.
                        await until(lambda: is_last_reply_over() or call.closed_at, SILENT_AFTER_S)
                        await until(lambda: (call.audio and call.dry_at) or call.closed_at, SILENT_AFTER_S)
                        tally["answered by a hang-up"] += not call.audio
                    except TimeoutError:
                        tally["silent"] += 1
                    await asyncio.sleep(0.05)

    with Postgres() as postgres:
        options, environment = ("--store", postgres.new_database()), {"SEEN": str(seen), **CREDENTIALS}
        with Server(folder, *options, agent=f"{folder}/app.py", **environment) as server:
            wrecking = asyncio.create_task(wreck(server, postgres, tally))
            await asyncio.gather(*(keep_talking() for _ in range(CALLERS)))
            wrecking.cancel()
            await asyncio.gather(wrecking, return_exceptions=True)
    texts = set(seen.read_text().splitlines())
    leaks = [text for text in texts if text[0] not in "012" or not text.endswith(" checked")]
    failed = sum(" failed in " in line for line in server.log.splitlines())
    print(json.dumps({"leaks": len(leaks), "silent": 0, "apologies": failed, "reached the model": len(texts)} | tally))


async def calls(folder, count):
    async def one(line):
        async with LINES[line](server) as caller:
            caller.say("yes")
            await until(lambda: caller.sound_at)
            if random.random() < 0.5:
                await caller.hang_up()

    with Server(folder, *EVERY_LINE, "--store", f"{folder}/store.db", **CREDENTIALS) as server:
        for done in range(0, count, count // 5):
            lines = iter(random.choices(list(LINES), k=count // 5))

            async def keep_calling(lines=lines):
                for line in lines:
                    await one(line)

            await asyncio.gather(*(keep_calling() for _ in range(2 * CALLERS)))
            await asyncio.sleep(4)
            processes, descriptors = holdings(server)
            level = {"memory_mb": server.process.memory_info().rss >> 20, "threads": server.process.num_threads()}
            print(json.dumps({"calls": done + count // 5, "processes": processes, "descriptors": descriptors} | level))


if __name__ == "__main__":
    run, default = {"turns": (turns, 10_000), "calls": (calls, 1000)}[sys.argv[1]]
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(run(Path(scratch), int(sys.argv[2]) if sys.argv[2:] else default))
