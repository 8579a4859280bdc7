"""What happens to one call, and to the server, while others misbehave."""

import asyncio

import psutil
import pytest

from browser_peer import browse
from carrier import CREDENTIALS, RATE, TOKEN, phone
from phones import EVERY_LINE
from support import Server, apology_sound, holdings, likeness, until

pytestmark = pytest.mark.slow
MISBEHAVING = """
async def guard(user, messages, channel):
    if messages[0].text == "1":
        await asyncio.sleep(0.2)
    if messages[0].text == "9":
        re.match(r"(a+)+$", "a" * 64 + "!")
    return Proceed()
async def model(conversation):
    key = conversation[-1]["content"]
    if key == "2":
        await asyncio.sleep(0.2)
    if key == "4":
        current_call().hang_up()
    return " ".join(f"This is sentence number {n} of a rather long reply." for n in range(21 if key == "5" else 1))
agent = Agent(model=model, pre_processors=[PreProcessor(name="guard", execute=guard)])
"""


async def test_dropped_calls_leave_nothing_behind_and_memory_levels_off(tmp_path, write_agent):
    async def drop(key):
        async with phone(server) as call:
            await call.press(key + "#")
            await (asyncio.sleep(0.05) if key in "12" else until(lambda: call.audio))
            call.socket._writer.transport.abort()

    async def drop_many(count):
        for _ in range(count // 4):
            await asyncio.gather(*map(drop, "1234"))  # during the guard, the model, speech and a goodbye
            await until(lambda: server.log.count(": started") - server.log.count(": ended") < 8)
        await until(lambda: server.log.count(": started") == server.log.count(": ended"))
        return server.process.memory_info().rss

    with Server(tmp_path, "--max-calls", "30", agent=write_agent(MISBEHAVING), TWILIO_AUTH_TOKEN=TOKEN) as server:
        await asyncio.sleep(0.2)
        at_rest = holdings(server)
        warm = await drop_many(200)
        assert await drop_many(300) - warm < 60e6
        await until(lambda: holdings(server)[0] == at_rest[0] and holdings(server)[1] <= at_rest[1] + 1)
        assert "Traceback" not in server.log


async def test_webrtc_calls_that_vanish_leave_nothing_behind(tmp_path):
    with Server(tmp_path) as server:
        async with browse(server.url):
            pass
        await asyncio.sleep(3)
        at_rest = holdings(server)
        for _ in range(5):
            async with browse(server.url) as client:
                client.send(type="text", text="speech")
                await until(lambda client=client: client.of_type("reply"))
        await until(lambda: holdings(server) <= at_rest)


async def test_a_minute_plays_without_a_gap_while_another_calls_guard_spins(tmp_path, write_agent, ringfence_simulator):
    with Server(tmp_path, agent=write_agent(MISBEHAVING), TWILIO_AUTH_TOKEN=TOKEN) as server:
        async with phone(server) as listener:
            await listener.press("5#")
            for _ in range(2):
                async with phone(server) as spinner:
                    await spinner.press("9#")
                    await until(lambda spinner=spinner: spinner.marks == 2)  # the holding phrase, then the apology
                    assert likeness(spinner.audio, apology_sound(ringfence_simulator, RATE), RATE) > 0.85
            await until(lambda: listener.marks, 90)
        assert (len(listener.audio) / 2 / RATE > 55, listener.gaps, listener.clears) == (True, [], 0)


async def test_a_killed_server_leaves_no_child(tmp_path, write_agent):
    with Server(tmp_path, agent=write_agent(MISBEHAVING), TWILIO_AUTH_TOKEN=TOKEN) as server:
        async with phone(server) as call:
            await call.press("9#")
            await until(lambda: call.audio)
            children = server.process.children(recursive=True)
            server.process.kill()
        assert len(children) >= 5  # the voice, the fork server, a worker, the Vosk host and its forks
        await until(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in children))


REPORTS_MODULES = """
import pathlib, sys
def report(part):
    pathlib.Path(__file__).with_name(part).write_text(" ".join([str(os.getpid()), *sys.modules]))
def guard(user, messages, channel):
    report("worker")
    return Proceed()
def model(conversation):
    report("server")
    return "Done."
agent = Agent(model=model, pre_processors=[PreProcessor(name="guard", execute=guard)])
"""


async def test_a_server_never_loads_fault_injection(tmp_path, write_agent):
    with Server(tmp_path, *EVERY_LINE, agent=write_agent(REPORTS_MODULES), **CREDENTIALS) as server:
        async with phone(server) as call:
            for turns in (1, 2):  # the second sees whatever the end of the first has loaded
                await call.press("1#")
                await until(lambda turns=turns: call.marks == turns)
    (server_id, *in_server), (worker_id, *in_worker) = (
        (tmp_path / part).read_text().split() for part in ("server", "worker")
    )
    assert int(server_id) == server.process.pid != int(worker_id)
    assert "ringfence_voice.server.serving" in in_server
    assert [name for name in in_server + in_worker if name.startswith("ringfence_voice.testing")] == []
