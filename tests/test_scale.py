"""Stopping gently, several server processes, and several nodes behind the shipped proxy and relay."""

import asyncio
import re
from contextlib import AsyncExitStack
from types import SimpleNamespace

import aiohttp
import psutil
import pytest
from aiortc import RTCIceServer

from browser_peer import browse
from carrier import CREDENTIALS, connect, phone, post, ring
from nginx import nginx
from phones import EVERY_LINE, LINES, BrowserPhone
from programs import running, shipped
from sip_peer import sip_phone
from support import SCRIPTED, Server, free_port, ringfence, until

pytestmark = pytest.mark.slow
KEY = "a-key-of-sixteen-characters"


async def test_sigterm_lets_calls_finish_and_says_goodbye_to_the_rest(tmp_path):
    with Server(tmp_path, *EVERY_LINE, "--drain-seconds", "6", **CREDENTIALS) as server:
        async with AsyncExitStack() as calls, aiohttp.ClientSession() as http, sip_phone(server.ports["SIP"]) as late:
            phones = [await calls.enter_async_context(LINES[line](server)) for line in ("sip", "audiosocket", "webrtc")]
            ringing = await ring(http, server)
            server.process.terminate()
            await until(lambda: "stopping" in server.log)
            assert [(await http.get(server.url + path)).status for path in ("/healthz", "/livez")] == [503, 200]
            assert (await post(http, server.url + "/twilio/voice", {"CallSid": "CA1"}))[0] == 503
            assert [(await late.call()).code, (await late.ask("OPTIONS")).code] == [503, 503]
            async with connect(http, *ringing) as reserved:
                await reserved.press("5#")
                await until(lambda: reserved.audio)
            assert not any(each.closed for each in phones)
            await until(lambda: all(each.closed for each in phones))
            assert all(each.sound_at for each in phones)
        assert (await asyncio.to_thread(server.process.wait, 20), server.log.count("(server stopped)")) == (0, 3)


async def test_server_processes_share_calls_and_metrics_and_a_dead_one_is_replaced(tmp_path):
    async def metric(name):
        text = await (await http.get("/metrics")).text()
        return sum(map(float, re.findall(rf"^ringfence_{name}\S* (\S+)", text, re.MULTILINE)))

    async def talk(line, stack):
        caller = await stack.enter_async_context(LINES[line](server))
        await caller.press("704#")
        await until(lambda: caller.sound_at)
        return caller

    with Server(tmp_path, *EVERY_LINE, "--workers", "2", "--log-format", "json", **CREDENTIALS) as server:
        fresh_connections = aiohttp.TCPConnector(force_close=True)
        async with aiohttp.ClientSession(server.url, connector=fresh_connections) as http, AsyncExitStack() as stack:
            for line in ("sip", "sip", "twilio", "twilio", "audiosocket", "webrtc"):
                await talk(line, stack)
            pids = re.findall(r': started".*"pid": (\d+)', server.log)
            assert sorted(map(pids.count, set(pids))) in ([3, 3], [2, 4])
            failed = 'fail_closed_total{cause="failedPreprocessor",processor="flaky-guard"'
            async with asyncio.timeout(40):  # a turn is counted once its reply has been heard
                while await metric(failed) < 6:
                    await asyncio.sleep(0.2)
            assert [await metric(name) for name in ("calls_active", "calls_total", failed, failed)] == [6] * 4
            psutil.Process(int(pids[0])).kill()
            await until(lambda: "is being replaced" in server.log)
            assert [await metric(name) for name in ("calls_active", "calls_total")] == [6 - pids.count(pids[0]), 6]
            async with asyncio.timeout(40):
                while len(set(re.findall(r': started".*"pid": (\d+)', server.log))) < 3:
                    async with phone(server):
                        await asyncio.sleep(0.5)
        server.process.terminate()
        assert await asyncio.to_thread(server.process.wait, 40) == 0


async def test_two_nodes_behind_nginx(tmp_path, postgres):
    ports, store = [free_port() for _ in range(3)], postgres.new_database()
    proxy, headers = SimpleNamespace(url=f"http://127.0.0.1:{ports[2]}"), {"Authorization": f"Bearer {KEY}"}
    nodes, logs = [None, None], []

    def start(index):
        (folder := tmp_path / f"node{len(logs)}").mkdir()
        logs.append(folder / "server.log")
        options = ("--port", str(ports[index]), "--public-url", proxy.url, "--store", store, "--drain-seconds", "60")
        nodes[index] = stack.enter_context(Server(folder, *options, RINGFENCE_API_KEY=KEY, **CREDENTIALS))

    async def keep_calling():
        while not restarted.is_set():
            async with phone(proxy) as call:
                for _ in range(2):
                    call.audio.clear()
                    await call.press("5#")
                    await until(lambda call=call: call.audio)
                    await asyncio.sleep(0.4)
                assert not call.closed_at

    async with AsyncExitStack() as stack:
        for index in (0, 1):
            start(index)
        await stack.enter_async_context(nginx(tmp_path, ports[2], ports[:2]))
        first, second = nodes
        async with aiohttp.ClientSession(headers=headers) as http:
            # A webhook on one node, its stream on the other, and the token good on neither after that.
            xml = await post(http, first.url + "/twilio/voice", {"CallSid": "CA1"}, proxy.url + "/twilio/voice")
            token = xml.find("Connect/Stream/Parameter").get("value")
            async with connect(http, second.url + "/twilio/stream", "CA1", token) as call:
                await call.press("5#")
                await until(lambda: call.audio)
                for node in nodes:
                    async with connect(http, node.url + "/twilio/stream", "CA1", token) as again:
                        await until(lambda again=again: again.closed_at)

            # A browser's token, used once through the proxy, and its call ended through the node that lacks it.
            token = (await (await http.post(proxy.url + "/webrtc/tokens", json={"user_id": "u7"})).json())["token"]
            async with browse(proxy.url, token) as client:
                spent = [
                    await http.get(f"{n.url}/webrtc/config", headers={"Authorization": f"Bearer {token}"})
                    for n in nodes
                ]
                client.send(type="text", text="who")
                who = (await until(lambda: client.of_type("reply")))[0]["metadata"]
                (other,) = [node for node in nodes if who["call"] not in node.log]
                assert (who["user"], [each.status for each in spent]) == ("u7", [401, 401])
                assert (await http.delete(other.url + client.location)).status == 200
                await until(lambda: client.of_type("ended"))

            for line in ("push preprocessor --set-version 1", "deploy preprocessor --set-version 1"):
                assert (
                    ringfence(*line.split(), "--name", "flaky-guard", "--agent", SCRIPTED, "--store", store).returncode
                    == 0
                )
            await until(lambda: all("flaky-guard (1)" in node.log for node in nodes))
            for node in nodes:
                reply = await (await http.post(node.url + "/chat/generate", json={"message": "hi"})).json()
                assert reply["versions"]["preprocessors"]["flaky-guard"] == "1"

        restarted = asyncio.Event()
        async with asyncio.TaskGroup() as callers:
            for _ in range(3):
                callers.create_task(keep_calling())
            for index in (0, 1):
                await asyncio.sleep(1)
                nodes[index].process.terminate()
                assert await asyncio.to_thread(nodes[index].process.wait, 50) == 0
                await asyncio.to_thread(start, index)
            restarted.set()
        assert not any("server stopped" in log.read_text() for log in logs)


async def test_a_call_is_relayed_through_coturn(tmp_path):
    port, secret = free_port(), "replace-with-openssl-rand-hex-24"
    ours = {"192.0.2.20": "127.0.0.1", "port=3478": f"port={port}", "no-cli": "no-cli\nallow-loopback-peers"}
    files = ("--pidfile", tmp_path / "pid", "--userdb", tmp_path / "db", "--log-file", "stdout")
    with (
        running(tmp_path, "turnserver", "-c", shipped("turnserver.conf", tmp_path, ours), *files),
        Server(tmp_path, "--ice-servers", f"turn:127.0.0.1:{port}", RINGFENCE_TURN_SECRET=secret) as server,
    ):
        async with aiohttp.ClientSession() as http:
            (relay,) = (await (await http.get(server.url + "/webrtc/config")).json())["iceServers"]
        assert secret not in relay.values()
        async with (
            browse(server.url, relay=RTCIceServer(**relay)) as client,
            (caller := BrowserPhone(client)).running(caller.follow()),
        ):
            caller.say("question")
            await until(lambda: client.of_type("reply") and caller.sound_at)
            connection = client.peer.sctp.transport.transport._connection
            assert [pair.local_candidate.type for pair in connection._nominated.values()] == ["relay"]
