"""Transports and carriers that a user writes, with public names alone."""

import asyncio
import hmac
import socket
import subprocess
import sys
from urllib.parse import urlencode

import aiohttp
import pytest

import ringfence_voice
from carrier import RATE, Twilio, phone, post
from ringfence import RingfenceError
from ringfence_voice import place_call, speech
from support import SCRIPTED, Server, apology_sound, likeness, loudness, pcm_of, ringfence, until
from test_docs import examples_in

pytestmark = pytest.mark.slow
RAW, ACME = examples_in("docs/transports.md")
ECHO = """
import os, pathlib
from ringfence_voice import NotPlaced, Transport
class Echo(Transport):
    name, port, takes_datagrams, can_dial = "echo", 0, True, True
    def receive_datagram(self, data, source):
        self.context.udp.sendto(str(os.getpid()).encode(), source)
    async def dial(self, party, ring_for):
        if (number := party.called).endswith("9"):
            raise NotPlaced("That line is down.")
        return f"to {number}"
    async def drain(self):
        raise ValueError
    async def aclose(self):
        pathlib.Path(__file__).with_name(f"closed-{self.context.process_index}").touch()
echo = Echo()
"""


def saved(folder, name, source):
    (folder / f"{name}.py").write_text(source)
    return f"{folder / name}.py:{name}"


class AcmePeer(Twilio):
    name = "acme"

    def sign(self, url, form):
        return {"Acme-Signature": hmac.digest(b"acme-secret", (url + urlencode(form)).encode(), "sha256").hex()}

    def target(self, xml):
        return xml.find("Stream").get("url"), None


@pytest.mark.parametrize("processes", ["1", "2"])
async def test_the_guides_transport_fails_closed_within_the_servers_limits(tmp_path, ringfence_simulator, processes):
    async def is_refused(source):
        reader, writer = await asyncio.open_connection("127.0.0.1", server.ports["Raw"], local_addr=(source, 0))
        answer = await reader.read(1)
        writer.close()
        return answer == b""

    options = ("--workers", processes, "--max-calls", "1", "--allow-peers", "127.0.0.1")
    with Server(tmp_path, "--transports", saved(tmp_path, "raw", RAW), *options) as server:
        async with asyncio.timeout(60), aiohttp.ClientSession(server.url) as http:
            assert await is_refused("127.0.0.9")
            reader, writer = await asyncio.open_connection("127.0.0.1", server.ports["Raw"])
            writer.write(bytes(RATE) + pcm_of("outage", RATE) + bytes(4 * RATE))
            heard, apology = b"", apology_sound(ringfence_simulator, RATE)
            while not (loudness(heard) and likeness(heard, apology, RATE) > 0.85):
                heard += await reader.readexactly(RATE)
            assert await is_refused("127.0.0.1")
            writer.close()
            await until(lambda: ": ended" in server.log)
            metrics = await (await http.get("/metrics")).text()
    assert 'ringfence_calls_total{transport="raw"} 1.0' in metrics
    assert 'ringfence_refusals_total{reason="full",transport="raw"} 1.0' in metrics
    assert "refusing Raw from 127.0.0.9" in server.log


async def test_the_guides_carrier_takes_a_signed_call_and_no_other(tmp_path, ringfence_simulator):
    peer = AcmePeer()
    with Server(tmp_path, RINGFENCE_TRANSPORTS=saved(tmp_path, "acme", ACME), ACME_SECRET="acme-secret") as server:
        assert f"{server.url}/acme/voice" in server.banner
        async with phone(server, dialect=peer) as call:
            await call.say("outage")
            await until(lambda: call.marks)
            assert likeness(call.audio, apology_sound(ringfence_simulator, RATE), RATE) > 0.85
            assert (await post(call.http, f"{server.url}/acme/voice", peer.new_form()))[0] == 403


def test_a_transport_dials_keeps_its_datagrams_together_and_is_closed_though_it_fails_to_drain(tmp_path):
    def answers_to(peer):
        peer.settimeout(20)
        for _ in range(5):
            peer.sendto(b"hello", ("127.0.0.1", server.ports["Echo"]))
        return {peer.recv(100) for _ in range(5)}

    options = ("--transports", saved(tmp_path, "echo", ECHO), "--workers", "2", "--allow-dial", "+1555")
    with Server(tmp_path, *options) as server:
        with socket.socket(type=socket.SOCK_DGRAM) as first, socket.socket(type=socket.SOCK_DGRAM) as second:
            assert [len(answers_to(peer)) for peer in (first, second, first)] == [1, 1, 1]
        assert ringfence("dial", "+15550123", "--via", "echo", "--server", server.url).stdout == "to +15550123\n"
        refused = [("+15550129", None, "is down"), ("+4420123456", None, "--allow-dial"), ("+15550123", "x", "echo")]
        for number, via, cause in refused:
            with pytest.raises(RingfenceError, match=cause):
                place_call(number, via=via, server=server.url)
    assert sorted(path.name for path in tmp_path.glob("closed-*")) == ["closed-0", "closed-1"]


@pytest.mark.parametrize(
    ("name", "source", "cause"),
    [
        ("raw", RAW.replace("raw = Raw()", "raw = Raw"), "has no Transport or Dialect named 'raw'"),
        ("raw", RAW.replace('name = "raw"', ""), "raw.py:raw has no name"),
        ("raw", RAW.replace('"raw"', '"webrtc"'), "cannot be named 'webrtc'"),
        ("raw", RAW.replace('"raw"', '"a/b"'), "needs a name in lower-case"),
        ("raw", RAW.replace("port = 0", "port = 70000"), "needs a port from 0 to 65535"),
        ("acme", ACME, "ACME_SECRET is empty"),
    ],
    ids=range(6),
)
def test_a_mistake_in_a_transport_is_named(tmp_path, name, source, cause):
    done = ringfence("serve", SCRIPTED, "--port", "0", "--transports", saved(tmp_path, name, source))
    assert (done.returncode, cause in done.stderr, "Traceback" in done.stderr) == (1, True, False), done.stderr


def test_every_public_name_can_be_imported():
    exec("from ringfence_voice import *", names := {})
    assert names.keys() - {"__builtins__"} == set(ringfence_voice.__all__) >= set(speech.__all__)
    assert not hasattr(ringfence_voice, "Transprot")


def test_the_public_names_type_check_and_a_misspelt_one_does_not(tmp_path):
    names = f"from ringfence_voice import {', '.join(ringfence_voice.__all__)}\nfrom ringfence_voice import Transprot\n"
    for name, source in (("raw", RAW), ("acme", ACME), ("names", names)):
        saved(tmp_path, name, source)
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "."]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert [line.partition(": error")[0] for line in report.splitlines() if ": error" in line] == ["names.py:2"], report
