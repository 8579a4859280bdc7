"""Times each way into the engine, small and large. Set RINGFENCE_STT_MODEL, and run it on a quiet machine.

python benchmarks/ways_in.py chain     (or text)
python benchmarks/ways_in.py recording CORPUS --minutes 60
python benchmarks/ways_in.py sip CORPUS --calls 12     (or another line; the server gets core 0, the callers core 1)
"""

import argparse
import asyncio
import io
import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import aclosing
from functools import partial
from pathlib import Path

import aiohttp
import numpy as np
import psutil
from corpus import BEFORE_S, load_clips

from ringfence import TextMessage
from ringfence.loading.importing import load_agent
from ringfence.runtime.runtime import Runtime
from ringfence_voice.audio.files import write_audio
from ringfence_voice.audio.pcm import PHONE_BAND, size_of

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from carrier import CREDENTIALS
from phones import EVERY_LINE, LINES
from support import RINGFENCE, Server, ringfence

AGENT = """
from ringfence import *
from ringfence_voice.testing.load import stand_in_model
async def model(conversation): return stand_in_model(conversation)
agent = Agent(model=model, post_processors=[PostProcessor(name="post", execute=lambda *_: Rewrite(""))],
              pre_processors=[PreProcessor(name=str(n), execute=lambda *_: Proceed()) for n in range({guards})])
"""


def write_agent(folder: Path, guards: int) -> str:
    (path := folder / f"agent_{guards}.py").write_text(AGENT.format(guards=guards))
    return str(path)


def spread(seconds: list[float]) -> dict:
    return {f"p{share}_ms": round(float(np.percentile(seconds, share)) * 1000, 1) for share in (50, 95)}


async def chain(args: argparse.Namespace, folder: Path) -> None:
    for processors in (1, 3, 100):
        async with aclosing(Runtime.load(write_agent(folder, processors - 1))) as runtime:
            await runtime.start()
            session, times = runtime.session("voice"), []
            for _ in range(200):
                await asyncio.sleep(0.02)  # turns come to a worker that has gone to sleep
                began = time.perf_counter()
                await session.take([TextMessage("where is my order")])
                times.append(time.perf_counter() - began)
            await session.close()
        print(json.dumps({"processors": processors, **spread(times)}))


async def text(args: argparse.Namespace, folder: Path) -> None:
    agent = write_agent(folder, 2)
    messages = {"a sentence": "where is my order", "100,000 characters": "word " * 20_000}
    messages["a 5 MB image"] = [{"type": "image", "image": "A" * 5_000_000, "mediaType": "image/png"}]

    async def timed(label: str, take_turn, count: int = 50, at_once: int = 1) -> None:
        async def run(number: int) -> list[float]:
            marks = [time.perf_counter()]
            for _ in range(count):
                await take_turn(f"{label} {number}")
                marks.append(time.perf_counter())
            return list(np.diff(marks))

        runs = await asyncio.gather(*map(run, range(at_once)))
        print(json.dumps({"way": label, **spread(runs), "a_second": round(count * at_once / max(map(sum, runs)))}))

    with Server(folder, agent=agent) as server:
        async with aiohttp.ClientSession(server.url) as http:

            async def post(path: str, message: object, user: str) -> None:
                body = io.BytesIO(json.dumps({"message": message, "user_id": user}).encode())
                await (await http.post(path, data=body, raise_for_status=True)).read()

            for path, (size, message) in itertools.product(("/chat/generate", "/chat/stream"), messages.items()):
                await timed(f"{path}, {size}", partial(post, path, message), 10 if "image" in size else 50)
            await timed("/chat/generate, 20 at once", partial(post, "/chat/generate", "hi"), at_once=20)
            delays = []
            for version in map(str, range(5)):
                Path(agent).write_text(Path(agent).read_text() + f"# {version}\n")
                for command in ("push", "deploy"):
                    ringfence(command, "preprocessor", "--name", "0", "--set-version", version, "--agent", agent)
                began, ran = time.perf_counter(), None
                while ran != version:
                    await asyncio.sleep(0.02)
                    ran = (await (await http.post("/chat/generate", json={"message": "hi"})).json())["versions"][
                        "preprocessors"
                    ]["0"]
                delays.append(time.perf_counter() - began)
            print(json.dumps({"way": "from a deploy to its first turn", **spread(delays)}))
    loaded = load_agent(agent)
    await timed("Agent.invoke", lambda user: loaded.invoke("where is my order", user_id=user))


async def recording(args: argparse.Namespace, folder: Path) -> None:
    seconds = 0.0
    with write_audio(path := folder / "long.wav", PHONE_BAND) as write:
        for clip in itertools.cycle(clip for clip in load_clips(args.corpus) if clip.kind == args.kind):
            write(pcm := clip.on_the_phone())
            if (seconds := seconds + len(pcm) / 2 / PHONE_BAND) >= args.minutes * 60:
                break
    began, marks = time.perf_counter(), []
    with psutil.Popen(
        [RINGFENCE, "call", path, "--json", "--agent", write_agent(folder, 2)], stdout=subprocess.PIPE
    ) as run:
        for line in run.stdout:
            marks.append((time.perf_counter(), run.memory_info().rss >> 20, json.loads(line)["timings"]["wait"]))
    took = time.perf_counter() - began
    print(
        json.dumps({"audio_s": round(seconds), "took_s": round(took, 1), "times_real_time": round(seconds / took, 1)})
    )
    for part in np.array_split(np.array(marks), 4) if len(marks) > 20 else ():
        cost = (part[-1, 0] - part[0, 0]) / (len(part) - 1)
        print(json.dumps({"turns": len(part), "ms_a_turn": round(cost * 1000), "memory_mb": part[:, 1].max()}))


async def converse(phone, clips: list[bytes], waits: list[float | None]) -> None:
    for pcm in clips:
        await wait_for(lambda: phone.quiet_for > 0.6, time.monotonic() + 3)
        await asyncio.sleep(random.uniform(0.3, 0.32))  # out of step with any 20 ms beat
        ends = phone.speak(pcm) - 0.2
        await asyncio.sleep(ends - time.monotonic())
        waits.append(await wait_for(lambda ends=ends: phone.sound_at > ends, ends))


async def wait_for(condition, since: float) -> float | None:
    while not condition():
        if time.monotonic() > since + 6:
            return None
        await asyncio.sleep(0.004)
    return time.monotonic() - since


async def live(args: argparse.Namespace, folder: Path) -> None:
    def trimmed(clip) -> bytes:
        return clip.on_the_phone()[size_of(BEFORE_S, PHONE_BAND) : size_of(BEFORE_S + clip.end + 0.2, PHONE_BAND)]

    clips = [trimmed(clip) for clip in load_clips(args.corpus) if clip.kind == args.kind][: args.calls * args.turns]
    waits, gaps = [], []

    async def dial(index: int) -> None:
        await asyncio.sleep(6 * index / args.calls + random.uniform(0, 0.02))
        async with LINES[args.way](server) as phone:
            await converse(phone, clips[index :: args.calls], waits)
        gaps.append(phone.worst_gap)

    os.sched_setaffinity(0, {0})
    with Server(folder, *EVERY_LINE, agent=write_agent(folder, 2), RINGFENCE_MAX_CALLS="", **CREDENTIALS) as server:
        os.sched_setaffinity(0, {1})
        await asyncio.sleep(1)
        began, cpu = time.monotonic(), sum(server.process.cpu_times()[:2])
        await asyncio.gather(*map(dial, range(args.calls)))
        cores = round((sum(server.process.cpu_times()[:2]) - cpu) / (time.monotonic() - began), 2)
    answered = [wait for wait in waits if wait is not None]
    totals = {"turns": len(waits), "unanswered": waits.count(None), "cores": cores}
    totals |= {"worst_gap_ms": round(max(gaps) * 1000)} if any(gaps) else {}  # between frames, on a line that we pace
    print(json.dumps({"way": args.way, "calls": args.calls, **totals, **spread(answered)}))


if __name__ == "__main__":
    ways = {"chain": chain, "text": text, "recording": recording} | dict.fromkeys(LINES, live)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("way", choices=ways)
    parser.add_argument("corpus", nargs="?", type=Path)
    parser.add_argument("--kind", default="orders")
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--calls", type=int, default=1)
    parser.add_argument("--turns", type=int, default=6, help="on each call")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(ways[arguments.way](arguments, Path(scratch)))
