"""Each limit in docs/limits.md that a peer can meet, on one server whose memory is capped, within one deadline."""

import asyncio
import contextlib
import json
import resource

import aiohttp
import pytest

from browser_peer import SDP, Client, browse
from carrier import CREDENTIALS, RATE, phone
from phones import EVERY_LINE, by_audiosocket, by_sip
from support import APOLOGY, Server, pcm_of, until

pytestmark = pytest.mark.slow
MEMORY_CAP = 1500 << 20
AGENT = """
def guard(user, messages, channel):
    return Proceed(metadata={"huge": "x" * (65 << 20)} if text_of(messages) == "huge result" else None)
def model(conversation):
    while conversation[-1]["content"] == "endless reply":
        yield "x" * 1000
    yield "Fine."
agent = Agent(model=model, pre_processors=[PreProcessor(name="guard", execute=guard, timeout=20)],
              post_processors=[PostProcessor(name="hold", execute=lambda *_: Rewrite(""))],
              pacing=Pacing(max_turn=3, max_call=30, idle_after=60))
"""


async def raw(port, *pieces):
    """The status that the server sends before it closes the connection, if any."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    with contextlib.closing(writer), contextlib.suppress(ConnectionError):
        for piece in pieces:
            writer.write(piece)
            await writer.drain()
        return (await reader.read())[9:12].decode()
    return ""


async def bodies_and_connections(server):
    def head(path, header):
        return f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/sdp\r\n{header}\r\n\r\n".encode()

    sized = [
        head(path, f"Content-Length: {size}\r\nConnection: close")
        for path, size in (("/webrtc", 70_000), ("/chat/generate", 12 << 20))
    ]
    stalled, endless_head = (
        head("/webrtc", "Content-Length: 9\r\nConnection: close"),
        [b"GET / HTTP/1.1\r\nA: ", *[b"a" * 65536] * 2000],
    )
    endless_body = [head("/twilio/voice", "Transfer-Encoding: chunked"), *[b"10000\r\n" + b"a" * 65536 + b"\r\n"] * 200]
    requests = [*([each] for each in (*sized, stalled, b"", b"GET / HT")), endless_body, endless_head]
    statuses = await asyncio.gather(*(raw(server.port, *pieces) for pieces in requests))
    assert (statuses[:6], statuses[6] in ("400", "")) == (["413", "413", "408", "", "", "413"], True)
    assert await asyncio.gather(*(raw(server.port) for _ in range(600))) == [""] * 600


async def streams_that_never_start(server):
    async with aiohttp.ClientSession(server.url) as http:
        client = Client()
        location = (await http.post("/webrtc", data=await client.offer(), headers=SDP)).headers["Location"]
        await client.close()
        async with http.ws_connect("/twilio/stream") as socket:
            assert (await socket.receive()).data == 1008
        await until(lambda: "never connected" in server.log)
        await asyncio.sleep(1)
        assert (await http.delete(location)).status == 404


async def audio_faster_than_real_time(server):
    async with by_sip(server) as sip, by_audiosocket(server) as asterisk:
        while not (sip.closed and asterisk.closed):
            for caller in (sip, asterisk):
                if not caller.closed:
                    await caller.send(bytes(3200))
            await asyncio.sleep(0.005)
    await until(lambda: server.log.count("faster than real time") == 2)


async def turns_and_replies(server):
    async with browse(server.url) as client:
        for text in ("x" * 4001, "endless reply", "huge result"):
            client.send(type="text", text=text)
        await until(lambda: len(client.of_type("reply")) == 2)
        assert ([each["reply"] for each in client.of_type("reply")], len(client.of_type("error"))) == ([APOLOGY] * 2, 1)


async def a_turn_and_a_call_that_go_on(server):
    async with phone(server) as call:
        await call.media(bytes(RATE) + pcm_of("question", RATE)[4000:-4000] * 6)
        await until(lambda: call.audio)
        await until(lambda: f"{call.call_id}: ended (time limit)" in server.log, 60)
        await call.socket.close()


async def a_message_that_is_too_long(server):
    async with phone(server) as call:
        await call.socket.send_str(json.dumps({"event": "media", "media": {"payload": "/" * 300_000}}))
        await until(lambda: call.closed_at)
        assert call.socket.close_code == 1009


async def test_limits(tmp_path, write_agent):
    def cap_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))

    checks = (bodies_and_connections, streams_that_never_start, audio_faster_than_real_time, turns_and_replies)
    with Server(tmp_path, *EVERY_LINE, agent=write_agent(AGENT), prepare=cap_memory, **CREDENTIALS) as server:
        before = server.process.memory_info().rss
        async with asyncio.timeout(90), asyncio.TaskGroup() as group:
            for check in (*checks, a_turn_and_a_call_that_go_on, a_message_that_is_too_long):
                group.create_task(check(server))
        async with phone(server) as call:
            await call.press("5#")
            await until(lambda: call.audio)
        assert (server.process.memory_info().rss - before < 300 << 20, "MemoryError" in server.log) == (True, False)
