"""SIP's media against baresip: encrypted, in wideband, through real NAT and over a bad link."""

import asyncio
import contextlib
import json
import re
import socket
import wave

import numpy as np
import pytest

from key_tones import keyed
from network import internet
from programs import running
from ringfence_voice.audio.files import read_audio, write_audio
from ringfence_voice.audio.pcm import to_samples
from support import Server, apology_sound, free_port, likeness, loudness, pcm_of, until

pytestmark = pytest.mark.peers
RATES = {"PCMU": 8000, "G722/16000": 16_000, "opus/48000": 48_000}


@contextlib.contextmanager
def baresip(folder, host, server, codec, said, encryption="", *settings):
    """It dials, says `said(rate)`, stays on the line, and records what it hears."""
    folder.mkdir()
    with write_audio(folder / "said.wav", rate := RATES[codec]) as write:
        write(bytes(4 * rate) + said(rate) + bytes(22 * rate))
    modules = "g711 g722 opus srtp aufile sndfile rtcpsummary".split()
    configuration = [
        *("module_path /usr/lib/baresip/modules", f"sip_listen {host}:{free_port()}", f"net_interface {host}"),
        *(f"dns_server 127.0.0.1:{free_port()}", f"snd_path {folder}", f"audio_source aufile,{folder}/said.wav"),
        *(f"audio_{use} aufile,{folder}/{use}.wav" for use in ("player", "alert")),
        *("opus_stereo no", "opus_sprop_stereo no", "jitter_buffer_delay 5-10", *settings),
        *(*(f"module {name}.so" for name in modules), "module_app account.so", "module_app menu.so"),
    ]
    (folder / "config").write_text("\n".join(configuration) + "\n")
    options = f";regint=0;audio_codecs={codec}" + f";mediaenc={encryption}" * bool(encryption)
    (folder / "accounts").write_text(f"<sip:{folder.name}@{host}>{options}\n")
    with running(folder, "baresip", "-4", "-f", folder, "-e", f"/dial sip:agent@{server}") as phone:
        yield phone


def outage(rate):
    return pcm_of("outage", rate)


def slow_keys(rate):
    return keyed("704#", rate, on=0.3, off=0.3)


async def press_at(console, keys):
    """baresip sends RFC 4733 events for what is typed at its console."""
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        for key in keys:
            await asyncio.sleep(0.3)
            udp.sendto(key.encode(), ("127.0.0.1", console))


async def recording_of(phone):
    await until(lambda: "terminated" in phone.log.read_text(), 60)
    return b"".join(read_audio(next(phone.log.parent.glob("dump*dec.wav")), 16_000))


def share_above_4_khz(pcm):
    power = np.abs(np.fft.rfft(to_samples(pcm))) ** 2
    return power[len(power) * 9 // 16 :].sum() / power.sum()


async def test_baresip_calls_with_srtp_in_each_codec_and_gets_our_reports(tmp_path, ringfence_simulator):
    console = free_port()
    calls = {
        "events": (
            "opus/48000",
            lambda rate: bytes(6 * rate),
            "srtp-mand",
            f"cons_listen 127.0.0.1:{console}",
            "module cons.so",
        ),
        "narrow": ("PCMU", outage, "srtp-mand"),
        "g722": ("G722/16000", outage, "srtp"),
        "opus": ("opus/48000", outage, "srtp-mand", "rtcp_mux yes"),
        "tones": ("G722/16000", lambda rate: keyed("704#", rate), ""),
    }
    apology = await asyncio.to_thread(apology_sound, ringfence_simulator, 16_000)
    with (
        Server(tmp_path, "--sip-port", "0", "--record", str(tmp_path / "kept")) as server,
        contextlib.ExitStack() as stack,
    ):
        address = f"127.0.0.1:{server.ports['SIP']}"
        phones = {
            name: stack.enter_context(baresip(tmp_path / name, "127.0.0.1", address, *how))
            for name, how in calls.items()
        }
        await until(lambda: "Call established" in phones["events"].log.read_text())
        await press_at(console, "704#")
        for name, phone in phones.items():
            heard, log = await recording_of(phone), phone.log.read_text()
            assert likeness(heard, apology, 16_000) > 0.8, name
            assert (share_above_4_khz(heard) > 1e-4, "SRTP is Enabled" in log) == (name != "narrow", name != "tones")
            assert "EX=BareSip;" in log, log  # its summary, which it prints only if it has had our reports
        await until(lambda: server.log.count("ended (caller hung up)") == len(calls))
    for path in (tmp_path / "kept").glob("*.jsonl"):
        caller = json.loads(path.read_text().splitlines()[0])["caller"]
        with wave.open(str(path.with_suffix(".wav"))) as kept:
            assert kept.getframerate() == (8000 if "narrow" in caller else 16_000)
    assert (server.log.count("turn 1 failed"), "inline:" in server.log) == (len(calls), False)


async def test_calls_work_through_nat_at_both_ends_with_delay_jitter_and_loss(tmp_path, ringfence_simulator):
    apology = await asyncio.to_thread(apology_sound, ringfence_simulator, 16_000)
    with internet(delay=0.15, jitter=0.03, loss=0.03, seed=1) as net, contextlib.ExitStack() as stack:
        options = ["--sip-port", "5060", "--phone-host", net.server.address, "--allow-peers", net.caller.public_address]
        with net.server.entered():
            server = stack.enter_context(Server(tmp_path, *options, "--sip-advertise", net.server.public_address))
        with net.caller.entered():
            ends = (net.caller.address, net.server.public_address)
            plain = stack.enter_context(baresip(tmp_path / "plain", *ends, "PCMU", outage))
            secure = stack.enter_context(baresip(tmp_path / "secure", *ends, "opus/48000", slow_keys, "srtp-mand"))
        # Which packets are lost differs from run to run, so any word may be misheard, and the recording is cut short.
        spoken, pressed = [await recording_of(phone) for phone in (plain, secure)]
        seconds = [apology[at : at + 32_000] for at in range(0, len(apology) - 32_000, 16_000)]
        best = max(likeness(pressed, each, 16_000) for each in seconds)
        assert (best > 0.85, loudness(spoken) > 100) == (True, True)
        assert "EX=BareSip;" in plain.log.read_text() + secure.log.read_text()
        await until(lambda: server.log.count("ended (caller hung up)") == 2)
        assert (len(re.findall("turn 1 (failed|answered)", server.log)) >= 2, net.link.lost > 20) == (True, True)
