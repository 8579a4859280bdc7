import asyncio
import re
import time

import aiohttp
import pytest
from hypothesis import given
from hypothesis import strategies as st

from browser_peer import RATE, SDP, Client, browse
from ringfence_voice.audio.jitter import Reorderer
from ringfence_voice.audio.playout import Playout
from ringfence_voice.transports.webrtc.tracks import VoiceTrack
from support import APOLOGY, Server, apology_sound, likeness, loudness, pcm_of, until

KEY = "k" * 20


async def status_of(url, method="POST", data="v=0", **headers):
    headers = SDP | {name.replace("_", "-"): value for name, value in headers.items()}
    async with aiohttp.request(method, url, data=data, headers=headers) as response:
        return response.status, await response.text()


async def test_a_spoken_turn_a_typed_failure_and_the_end(server, ringfence_simulator):
    async with browse(server.url) as client:
        assert set(re.findall(r"a=candidate:\S+ \d \S+ \d+ (\S+)", client.answer)) == {"127.0.0.1"}
        client.microphone.queued += bytes(RATE) + pcm_of("question", RATE)
        (reply,) = await until(lambda: client.of_type("reply"))
        assert ("tomorrow" in reply["transcript"], reply["reply"]) == (
            True,
            "Your case is open, and we will be in touch.",
        )
        await until(lambda: loudness(client.audio[-RATE:]) > 500)

        client.send(type="text", text="outage", channel="web")
        await until(lambda: len(client.of_type("reply")) == 2)
        failed = client.of_type("reply")[1]
        assert (failed["reply"], failed["metadata"]) == (
            APOLOGY,
            {"failedPreprocessor": "flaky-guard", "failClosed": True},
        )
        await until(lambda: client.of_type("state")[-1]["state"] == "listening")
        assert likeness(client.audio, apology_sound(ringfence_simulator, RATE), RATE) > 0.85

        assert (await client.http.delete(client.location)).status == 200
        await until(lambda: client.of_type("ended") and client.peer.connectionState == "closed")
        assert (await client.http.delete(client.location)).status == 404


async def test_bad_messages_get_an_error_and_the_call_goes_on(server):
    async with browse(server.url) as client:
        for message in (
            "{",
            b"\xff",
            "[]",
            '{"type": "text", "text": 3}',
            '{"type": "text", "text": "%s"}' % ("x" * 4001),
        ):
            client.channel.send(message)
        client.send(type="outage", on=True)  # the demo alone takes this
        client.send(type="text", text="transfer")
        await until(lambda: client.of_type("reply") and client.of_type("said"))
        assert len(client.of_type("error")) == 6
        assert not client.of_type("reply")[0].keys() & {"passed", "steps"}
        assert "can't transfer" in client.of_type("said")[0]["text"]


async def test_the_agent_waits_while_the_caller_is_cut_off(server):
    async with browse(server.url) as client:
        client.send(type="text", text="minute")
        await until(lambda: loudness(client.audio[-RATE:]) > 500)
        (protocol,) = client.peer.sctp.transport.transport._connection._protocols
        protocol.transport.sendto = lambda *_: None  # one way only, so that we hear what the server does
        await until(lambda: loudness(client.audio[-4 * RATE :]) < 10)
        del protocol.transport.sendto
        await until(lambda: loudness(client.audio[-RATE:]) > 500)
        assert [event["state"] for event in client.of_type("state")][-1] == "speaking"


async def test_bad_offers_are_refused_with_the_cause(server):
    client = Client()
    good = await client.offer()
    await client.close()
    offers = {
        "": "one audio track",
        "hello": "one audio track",
        "v=0\r\nm=audio": "Invalid media description",
        good.replace("m=audio", "m=video"): "no video",
        good.replace("opus", "speex"): "Opus",
        re.sub(r"a=group:BUNDLE.*\n", "", good): "BUNDLE",
        re.sub(r"a=ice-pwd.*\n", "", good): "ICE",
    }
    for offer, cause in offers.items():
        status, text = await status_of(server.url + "/webrtc", data=offer)
        assert (status, cause in text) == (400, True), text
    assert (await status_of(server.url + "/webrtc", Content_Type="text/plain"))[0] == 415


async def test_other_origins_and_tunnels_cannot_use_an_open_server(server):
    url = server.url + "/webrtc"
    assert (await status_of(url, Origin="https://elsewhere.example"))[0] == 403
    assert (await status_of(url, Origin="null"))[0] == 403
    assert (await status_of(url, Origin="http://rebound.example", Host="rebound.example"))[0] == 401
    assert (await status_of(url, X_Forwarded_For="203.0.113.1"))[0] == 401
    assert (await status_of(url, Origin=server.url))[0] == 400


async def test_a_public_server_with_no_key_refuses_webrtc(tmp_path):
    with Server(tmp_path, "--public-url", "https://voice.example.com") as server:
        for path in ("/webrtc", "/webrtc/tokens"):
            status, text = await status_of(server.url + path, Authorization="Bearer ")
            assert (status, "RINGFENCE_API_KEY" in text) == (401, True)


async def test_the_key_mints_a_token_for_one_call(tmp_path):
    shop = "https://shop.example"
    with Server(
        tmp_path, "--public-url", "https://v.example", "--allow-origins", shop, RINGFENCE_API_KEY=KEY
    ) as server:
        async with aiohttp.ClientSession(server.url, headers={"Authorization": f"Bearer {KEY}"}) as backend:
            token = (await (await backend.post("/webrtc/tokens", json={"user_id": "u7"})).json())["token"]
            assert (await backend.post("/webrtc/tokens", data="{")).status == 400
            preflight = await backend.options(
                "/webrtc", headers={"Origin": shop, "Access-Control-Request-Method": "POST"}
            )
            assert preflight.headers["Access-Control-Allow-Origin"] == shop
        assert (await status_of(server.url + "/webrtc/tokens", data="{}", Authorization=f"Bearer {token}"))[0] == 401
        for credential, status in ((token, 401), (KEY, 200)):
            seen = await status_of(server.url + "/record/calls", "GET", None, Authorization=f"Bearer {credential}")
            assert seen[0] == status
        async with browse(server.url, token) as client:
            client.send(type="text", text="who")
            assert (await until(lambda: client.of_type("reply")))[0]["metadata"]["user"] == "u7"
        for credential, status in ((token, 401), ("wrong", 401), (KEY, 400)):
            assert (await status_of(server.url + "/webrtc", Authorization=f"Bearer {credential}", Origin=shop))[
                0
            ] == status


@pytest.mark.parametrize("stall", [0, 0.3])
async def test_the_voice_track_keeps_to_the_clock_after_a_stall(stall):
    track, began = VoiceTrack(Playout()), time.monotonic()
    await track.recv()
    time.sleep(stall)
    packets = [await asyncio.wait_for(track.recv(), 5) for _ in range(25)]
    assert [packet.pts for packet in packets] == list(range(1, 26))
    assert time.monotonic() - began >= 0.5
    assert track._due - began == pytest.approx(0.52, abs=0.05)


@given(st.sampled_from([0, 65520]), st.lists(st.sampled_from(["fine", "swapped", "lost", "twice"]), max_size=30))
def test_packets_come_out_in_order_once_each_and_only_lost_ones_are_missing(first, fates):
    orders = {"fine": [0, 1], "swapped": [1, 0], "lost": [1], "twice": [0, 1, 0]}
    arrivals = [2 * pair + each for pair, fate in enumerate(["fine", *fates, *["fine"] * 8]) for each in orders[fate]]
    order = Reorderer()
    assert [packet for n in arrivals for packet in order.add(first + n, n)] == sorted(set(arrivals))
