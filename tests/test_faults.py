"""Parts of a running server break in mid-call. The caller hears something, and the next turn works."""

import asyncio
import json
import re
import resource
import socket

import psutil
import pytest

from carrier import CREDENTIALS, phone
from phones import by_audiosocket
from stand_in_model import STALL, chunk
from support import APOLOGY, ROOT, Server, until, user_texts

pytestmark = pytest.mark.slow
FRAGILE = ROOT / "tests/agents/fragile.py"


@pytest.fixture
def fragile(tmp_path, stand_in):
    def start(*options):
        environment = {"FAULTS": str(tmp_path), "MODEL_URL": stand_in.url, **CREDENTIALS}
        return Server(tmp_path, "--stt", f"{FRAGILE}:ears", *options, agent=f"{FRAGILE}:agent", **environment)

    return start


async def turn(server, call, doing, meanwhile=lambda: asyncio.sleep(0)):
    """The causes of the turn's failure, once the caller has been sent some sound for it."""
    before = server.log.count(f"{call.call_id}: turn")
    await (call.press(doing + "#") if doing.isdigit() else call.say(doing))
    await meanwhile()
    await until(lambda: server.log.count(f"{call.call_id}: turn") > before and call.audio)
    call.audio.clear()
    report = json.loads(re.findall(f"{call.call_id}: replied (.*)", server.log)[-1])
    assert (report["reply"] == APOLOGY) == bool(report["metadata"])
    return sorted(report["metadata"].keys() - {"failClosed"})


def child(server, name):
    return next(
        each for each in server.process.children() if each.status() != "zombie" and name in " ".join(each.cmdline())
    )


async def test_workers_the_voice_the_recognizer_and_the_model_break(fragile, tmp_path, stand_in):
    async def kill_the_worker():
        psutil.Process(int(await until(lambda: (file := tmp_path / "worker").exists() and file.read_text()))).kill()

    async def kill_the_voice():
        await asyncio.sleep(1)
        voice.kill()

    async def then_all_is_well():
        stand_in.script = [[chunk("stop", content=f"Reply {len(stand_in.requests)}.")]]
        assert await turn(server, call, "5") == []

    with fragile() as server:
        async with phone(server) as call:
            assert await turn(server, call, "1", kill_the_worker) == ["failedPreprocessor"]
            child(server, "fork_server_main").kill()
            child(server, "pyttsx3").kill()
            await asyncio.sleep(0.2)
            await then_all_is_well()

            (voice := child(server, "pyttsx3")).suspend()
            assert await turn(server, call, "6", kill_the_voice) == ["failedSynthesis"]
            await then_all_is_well()

            for script in ([chunk(content="Half a")], [chunk(content="Half a"), STALL]):
                stand_in.script = [script]
                assert await turn(server, call, "7") == ["failedModel"]
            await then_all_is_well()

            for fault in ("deaf", "stuck"):
                (tmp_path / fault).touch()
                await until(lambda: not call.dry_at or call.dry_at < asyncio.get_running_loop().time())
                assert await turn(server, call, "question") == ["failedRecognition"]
                (tmp_path / fault).unlink()
            assert await turn(server, call, "question") == []
    assert "1" not in {text for request in stand_in.requests for text in user_texts(request["messages"])}


async def test_the_disk_fills(fragile, tmp_path):
    with fragile("--store", str(tmp_path / "store.db"), "--record", str(tmp_path / "calls")) as server:
        async with phone(server) as call:
            assert await turn(server, call, "2") == []
            # No file may grow past this size, which the log has not reached, and the others have.
            server.process.rlimit(resource.RLIMIT_FSIZE, (60_000, resource.RLIM_INFINITY))
            assert (await turn(server, call, "2"), await turn(server, call, "question")) == (["failedPreprocessor"], [])
            async with phone(server) as another:
                assert await turn(server, another, "5") == []
            server.process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
            assert await turn(server, call, "2") == []
        assert ("cannot record" in server.log, "will work on this process only" in server.log) == (True, True)


async def test_the_database_stops(fragile, postgres):
    with fragile("--store", postgres.new_database()) as server:
        async with phone(server) as call:
            assert await turn(server, call, "2") == []
            await asyncio.to_thread(postgres.stop)
            try:
                assert await turn(server, call, "2") == ["failedPreprocessor"]
                async with phone(server) as another:
                    assert await turn(server, another, "5") == []
            finally:
                await asyncio.to_thread(postgres.start)
            assert await turn(server, call, "2") == []
    assert "hunter2" not in server.log + server.banner


async def test_a_peer_that_stops_reading_is_dropped_and_holds_up_nobody(tmp_path):
    with Server(tmp_path, "--audiosocket-port", "0", "--line-timeout", "3", **CREDENTIALS) as server:
        async with phone(server) as deaf, by_audiosocket(server) as bystander:
            deaf.socket._writer.transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
            deaf.socket._writer.transport.pause_reading()
            await deaf.press("700#")
            await bystander.press("5#")
            await until(lambda: bystander.sound_at and f"{deaf.call_id}: ended" in server.log)
            deaf.socket._writer.transport.abort()
            assert not bystander.closed


@pytest.mark.parametrize("workers", ["1", "2"])
async def test_a_killed_server_leaves_no_child(tmp_path, workers):
    with Server(tmp_path, "--workers", workers, **CREDENTIALS) as server:
        async with phone(server) as call:
            await call.press("703#")
            await until(lambda: any(each.nice() > 10 for each in server.process.children(recursive=True)))
            family = server.process.children(recursive=True)
            server.process.kill()
            await until(lambda: not any(each.is_running() and each.status() != "zombie" for each in family))
    assert len(family) >= 3
