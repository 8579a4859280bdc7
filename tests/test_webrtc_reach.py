"""WebRTC's addresses and ports, and what the banner and `doctor` say of them."""

import io
import socket
from contextlib import closing

import pytest

from ringfence import RingfenceError
from ringfence_voice.cli import doctor
from ringfence_voice.server.settings import ServerSettings
from ringfence_voice.transports.protocol import Busy
from ringfence_voice.transports.webrtc import reach
from ringfence_voice.transports.webrtc.ports import MediaPort
from support import free_port

EVERYWHERE, BEHIND_A_PROXY = {"host": "0.0.0.0"}, {"public_url": "https://voice.example.com"}
PUBLIC_V4, PUBLIC_V6 = "11.0.0.1", "2a00::1"  # only judged, and never bound or sent to


@pytest.mark.parametrize(
    ("flags", "interfaces", "verdict", "words"),
    [
        ({}, [PUBLIC_V4], "ok", "on 127.0.0.1. No browser on another machine"),
        (BEHIND_A_PROXY, [PUBLIC_V4], "warn", "set --webrtc-host"),
        (BEHIND_A_PROXY | {"webrtc_advertise": PUBLIC_V4}, ["10.0.0.2"], "warn", "set --webrtc-host"),
        (BEHIND_A_PROXY | {"webrtc_host": "0.0.0.0"}, [PUBLIC_V4], "ok", f"any UDP port on {PUBLIC_V4}\n"),
        (BEHIND_A_PROXY | {"ice_servers": "turn:relay.example"}, [], "ok", "or a TURN relay"),
        (EVERYWHERE, ["10.0.0.2", "100.64.0.1"], "warn", "outside this network can connect: set --webrtc-advertise"),
        (EVERYWHERE, ["10.0.0.2", PUBLIC_V6], "warn", "without IPv6"),
        (EVERYWHERE | {"webrtc_advertise": PUBLIC_V4, "webrtc_ports": "5-9"}, ["10.0.0.2"], "ok", "ports 5-9 on 10."),
    ],
)
def test_doctor_says_who_cannot_connect(monkeypatch, flags, interfaces, verdict, words):
    monkeypatch.setattr(reach, "interface_addresses", lambda: interfaces)
    doctor._check_webrtc(doctor._Report(output := io.StringIO()), ServerSettings.read(flags))
    assert (output.getvalue().split()[0], words in output.getvalue()) == (verdict, True), output.getvalue()


@pytest.mark.parametrize("ports", ["9-5", "0-5", "1-65536", "5", "a-b", "1-2-3"])
def test_a_wrong_range_is_refused(ports):
    with pytest.raises(RingfenceError, match="--webrtc-ports cannot be"):
        ServerSettings.read({"webrtc_ports": ports})


def test_a_port_is_held_by_one_call_and_then_given_back():
    number = free_port()
    settings = ServerSettings.read({"webrtc_ports": f"{number}-{number}"})
    for _ in range(2):
        with closing(MediaPort(settings)) as port:
            assert [(each.type, each.getsockname()) for each in port.sockets] == [
                (socket.SOCK_DGRAM, ("127.0.0.1", number))
            ]
            with pytest.raises(Busy):
                MediaPort(settings)
