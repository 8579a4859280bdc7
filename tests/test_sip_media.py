"""SDP, SRTP, RTCP, codecs and key events, with no server. The far end's SRTP and RTCP are libsrtp's and aiortc's."""

import asyncio
import base64
import contextlib
import re
import socket
import struct
from types import SimpleNamespace

import numpy as np
import pytest
from aiortc.rtp import RtcpPacket, RtcpSenderInfo, RtcpSrPacket
from hypothesis import given, settings
from hypothesis import strategies as st
from pylibsrtp import Policy, Session

from ringfence_voice.audio.dtmf import ToneDetector
from ringfence_voice.audio.frame_clock import FrameClock
from ringfence_voice.audio.pcm import from_ulaw, to_pcm, to_samples
from ringfence_voice.transports.sip import rtcp, rtp, sdp, srtp
from ringfence_voice.transports.sip.latch import Latch
from ringfence_voice.transports.sip.media import Media, Ports
from ringfence_voice.transports.sip.messages import Refusal
from support import until
from test_sip_parsers import damaged

KEY = bytes(range(30))
CRYPTO = f"a=crypto:7 AES_CM_128_HMAC_SHA1_80 inline:{base64.b64encode(KEY).decode()}"
EVENTS, OPUS = "a=rtpmap:96 telephone-event/8000", "a=rtpmap:97 opus/48000/2"


def body(formats="0 96", *lines, protocol="RTP/AVP", port=4000):
    head = ["v=0", "c=IN IP4 127.0.0.1", f"m=audio {port} {protocol} {formats}", EVENTS, OPUS]
    return "\r\n".join([*head, *lines, ""]).encode()


def described(*details, **options):
    return sdp.read(body(*details, **options))


def author(require_srtp=False, offer_srtp=False):
    return sdp.Author("127.0.0.1", 10000, 1, require_srtp, offer_srtp)


def key_in(description):
    return base64.b64decode(re.search(rb"inline:(\S+)", description)[1])


def packet(number, kind=0, payload=b"\x90" * 160, timestamp=None):
    return (
        struct.pack("!BBHII", 0x80, kind, number % 2**16, 160 * number if timestamp is None else timestamp, 7) + payload
    )


def test_encryption_is_answered_in_kind_and_plain_media_is_refused_when_it_is_required():
    for protocol in ("RTP/SAVP", "RTP/AVP"):
        answer = author(require_srtp=True).answer(described("0", CRYPTO + "|2^31", protocol=protocol))
        assert (f" {protocol} 0\r" in answer.decode(), b"a=crypto:7 " in answer, key_in(answer) != KEY) == (True,) * 3
    both = sdp.read(body() + body("8", CRYPTO, protocol="RTP/SAVP", port=4002).partition(b"127.0.0.1\r\n")[2])
    assert (both.port, both.others, repr(KEY) in repr(both)) == (4002, ("m=audio 0 RTP/AVP 0", None), False)
    for weak in ("", CRYPTO + " UNENCRYPTED_SRTP", CRYPTO[:-4], CRYPTO.replace("AES_CM_128", "NULL")):
        for protocol in ("RTP/SAVP", "RTP/AVP"):
            with pytest.raises(Refusal, match="488"):
                author(require_srtp=True).answer(described("0", weak, protocol=protocol))
    for ours in (author(require_srtp=True), author(offer_srtp=True)):
        assert (b"RTP/SAVP" in ours.offer(), ours.latest.count(b"a=crypto")) == (True, 2)
        with pytest.raises(Refusal, match="488"):
            ours.accept(described())
    assert author().accept(described("0", CRYPTO)).crypto is None  # we gave no key of our own


def test_our_key_lasts_until_theirs_changes():
    ours, other = author(), CRYPTO.replace("AAEC", "BBEC")
    first, held, again, moved = (
        ours.answer(described("0", CRYPTO)),
        ours.answer(described("0", CRYPTO, "a=sendonly")),
        ours.offer(),
        ours.answer(described("0", other)),
    )
    assert key_in(first) == key_in(held) == key_in(again) != key_in(moved)


@pytest.mark.parametrize("suite", srtp.SUITES)
def test_each_suite_with_and_without_a_key_index(suite):
    ours, theirs = srtp.Crypto.fresh(1, suite), srtp.Crypto.fresh(1, suite)
    far = Session(Policy(theirs.key, Policy.SSRC_ANY_OUTBOUND, srtp_profile=srtp.SUITES[suite].profile))
    cipher, tag = srtp.Cipher(), {"80": 10, "32": 4}.get(suite[-2:], 0)
    cipher.use(ours, srtp.crypto_in(theirs.attribute()))
    sealed = far.protect(packet(1))
    assert [cipher.unprotect(each) for each in (packet(1), sealed, sealed)] == [None, packet(1), None]
    cipher.use(ours, srtp.crypto_in(theirs.attribute() + "|2^20|1:4"))
    sealed = far.protect(packet(2))
    assert cipher.unprotect(sealed[: len(sealed) - tag] + b"\0\0\0\1" + sealed[len(sealed) - tag :]) == packet(2)


def keys_from(*events, theirs=None, kind=96):
    """Each is key, timestamp, duration and flags: M for marker, E for end, and - for lost. A number is a wait."""
    keys, theirs, number = [], theirs or described(), 0
    receiver = rtp.Receiver(lambda pcm: None, keys.append)
    for event in [*events, 0.2]:
        for _ in range(round(event * 50) if isinstance(event, float) else 0):
            receiver.beat(theirs)
        if isinstance(event, tuple):
            (key, timestamp, duration, flags), number = event, number + 1
            payload = struct.pack("!BBH", key, 0x80 * ("E" in flags) | 10, duration)
            if "-" not in flags:
                receiver.add(rtp.unpack(packet(number, kind | 0x80 * ("M" in flags), payload, timestamp)), theirs)
    return "".join(keys)


def press(key, timestamp, flags="M,,E,E,E", step=0):
    return [(key, timestamp + at * step, 160 * min(at + 1, 3), each) for at, each in enumerate(flags.split(","))]


@pytest.mark.parametrize(
    ("keys", "events"),
    [
        ("7", [(7, 0, 160, "M"), (7, 0, 65535, ""), (7, 65535, 160, ""), (7, 65535, 320, "E")]),
        ("7", [(7, 0, 65400, "M"), (7, 0, 65535, "-"), (7, 65535, 9, "-"), (7, 65535, 160, "ME")]),
        ("5", press(5, 0, step=160)),
        ("5", press(5, 0, "M,M,ME", step=160)),
        ("5", [(5, 160 * at, 160 * (at + 1), flags) for at, flags in enumerate(["M", "-", "-", "", "E"])]),
        ("55", press(5, 0, step=160) + press(5, 1600, step=160)),
        ("44", press(4, 0) + press(4, 0)),
        ("44", press(4, 0) + press(4, 0, "M-,,E")),
        ("44", [(4, 0, 800, "ME"), 0.2, (4, 0, 800, "ME")]),
        ("44", [(4, 0, 800, flags) for flags in ("ME", "E", "E")] * 2),
        ("121", press(1, 0) + press(2, 0) + press(1, 0)),
        ("121", [(1, 0, 800, "ME"), (2, 0, 800, "ME"), (1, 0, 800, "ME")]),
        ("4", [(4, 0, 800, "ME")] * 3),
        ("4", press(4, 0, "M,M,M,,E")),
        ("33", press(3, 0, "M,,E-,E-,E-") + press(3, 1600, "M-,,E")),
        ("33", press(3, 0, "M,,") + press(3, 1600, "M,,")),
        ("33", [(3, 0, 800, "E")] * 3 + [(3, 1600, 800, "E")] * 3),
        ("12", [(1, 0, 160, "M"), (1, 0, 320, "E"), (2, 800, 160, "M"), (1, 0, 320, "E"), (2, 800, 320, "E")]),
        ("", press(16, 0)),
    ],
)
def test_one_press_is_one_key(keys, events):
    assert keys_from(*events) == keys


def test_keys_are_taken_under_our_number_or_theirs_and_at_either_clock():
    for kind in (96, 101):
        assert keys_from(*press(1, 0), theirs=author().accept(described()), kind=kind) == "1"
    offer = described("97 96 98", "a=rtpmap:98 telephone-event/48000")
    assert (offer.keys_type, keys_from(*press(1, 0), theirs=offer)) == (98, "1")
    clash = author().accept(described("0 111", "a=rtpmap:111 telephone-event/8000"))  # our number for Opus
    assert keys_from(*press(1, 0), theirs=clash, kind=111) == "1"


def test_late_packets_from_an_old_port_do_not_draw_the_audio_back():
    def hear(source, now):
        if latch.admits(source, now):
            latch.heard(source, now)
        return latch.target

    latch, old, new, mapped = Latch("192.0.2.1"), ("192.0.2.1", 4000), ("192.0.2.1", 5000), ("192.0.2.1", 61000)
    latch.aim(*old)
    assert [hear(("192.0.2.9", 4000), 0), hear(mapped, 0), hear(("192.0.2.1", 9), 0.5)] == [old, mapped, mapped]
    latch.aim(*new)
    assert [hear(mapped, 1), hear(old, 3), hear(new, 4), hear(mapped, 9)] == [new] * 4
    assert [hear(mapped, 10 + at / 50) for at in range(60)][-1] == mapped  # it never did leave
    latch.aim(*(other := ("192.0.2.5", 4000)))
    latch.aim(*new)
    assert not latch.admits(other, 99)  # a party that has been replaced


def test_reports_count_loss_and_jitter_as_aiortc_reads_them():
    reporter, sender = rtcp.Reporter(0), rtp.Sender("pcmu/8000", 8000)
    for number in range(65_500, 65_700):
        if number % 10 != 5:
            reporter.count(rtp.unpack(packet(number)), 160 * number + 40 * (number % 2))
    assert reporter.read(bytes(RtcpSrPacket(7, RtcpSenderInfo(0x1122334455667788, 0, 0, 0))), 10)
    sender.pack(bytes(320), described())
    report, names = RtcpPacket.parse(reporter.report(sender, 10.5, 0))
    (block,), sent = report.reports, report.sender_info
    assert (block.ssrc, block.packets_lost, block.fraction_lost, block.highest_sequence) == (7, 20, 25, 65_699)
    assert (30 < block.jitter <= 40, block.lsr, block.dlsr) == (True, 0x33445566, 32768)
    assert (sent.packet_count, sent.octet_count, names.chunks[0].ssrc) == (1, 160, sender.source)
    on_hold, _ = RtcpPacket.parse(reporter.report(sender, 15, 0))
    assert (type(on_hold).__name__, on_hold.reports[0].fraction_lost) == ("RtcpRrPacket", 0)


@pytest.fixture
async def open_media():
    ports = Ports(SimpleNamespace(family=socket.AF_INET, host="127.0.0.1"), range(15000, 16000, 2))

    def open_one(**options):
        media = Media(ports.bind(), clock, "127.0.0.1", 60, own_host="127.0.0.1", **options)
        media.heard, media.keys = bytearray(), []
        media.begin = lambda: media.start(media.heard.extend, media.keys.append, lambda: None)
        return stack.enter_context(contextlib.closing(media))

    with contextlib.ExitStack() as stack:
        clock = FrameClock()
        yield open_one


@pytest.fixture
def far_end():
    with socket.socket(type=socket.SOCK_DGRAM) as media, socket.socket(type=socket.SOCK_DGRAM) as reports:
        for each in (media, reports):
            each.bind(("127.0.0.1", 0))
            each.setblocking(False)
        yield SimpleNamespace(
            media=media, reports=reports, port=media.getsockname()[1], rtcp=f"a=rtcp:{reports.getsockname()[1]}"
        )


async def next_from(udp, wanted=lambda data: True):
    async with asyncio.timeout(30):
        while not wanted(data := await asyncio.get_running_loop().sock_recv(udp, 2048)):
            pass
    return data


@pytest.mark.parametrize("mux", [False, True])
async def test_srtp_and_srtcp_on_the_wire(open_media, far_end, monkeypatch, caplog, mux):
    monkeypatch.setattr(rtcp, "INTERVAL_S", 0.1)
    media = open_media(require_srtp=True)
    answer = media.answer(described("0", CRYPTO, far_end.rtcp, "a=rtcp-mux" * mux, port=far_end.port))
    sending, receiving = (
        Session(Policy(KEY, Policy.SSRC_ANY_OUTBOUND)),
        Session(Policy(key_in(answer), Policy.SSRC_ANY_INBOUND)),
    )
    with pytest.raises(Refusal):
        media.answer(described(port=far_end.port))
    media.begin()
    for data in [*map(packet, range(50)), sending.protect(packet(60, payload=b"\xa0" * 160))]:
        far_end.media.sendto(data, ("127.0.0.1", media.port))
    assert await until(lambda: media.heard) == from_ulaw(b"\xa0" * 160)
    sealed = await next_from(far_end.media, lambda data: not rtp.is_rtcp(data))
    assert (b"\xff" * 8 in sealed, receiving.unprotect(sealed)[12:]) == (False, b"\xff" * 160)
    report = await next_from(far_end.media if mux else far_end.reports, rtp.is_rtcp)
    assert RtcpPacket.parse(receiving.unprotect_rtcp(report))[0].ssrc == int.from_bytes(sealed[8:12])
    assert (b"a=rtcp-mux" in answer, caplog.text.count("not encrypted with the SRTP key")) == (mux, 1)


async def test_ringback_is_not_heard_and_a_key_sent_as_both_event_and_info_counts_once(open_media, far_end):
    media, sending = open_media(offer_srtp=True), Session(Policy(KEY, Policy.SSRC_ANY_OUTBOUND))

    def send(*details):
        far_end.media.sendto(sending.protect(packet(*details)), ("127.0.0.1", media.port))

    media.offer()
    for number in range(65_520, 65_530):  # and the numbers wrap before the answer
        send(number)
    media.accept(described("0 96", CRYPTO, far_end.rtcp, protocol="RTP/SAVP", port=far_end.port))
    media.begin()
    media.take_info_key("1")
    for number, key in enumerate((1, 2, 2), 65_540):
        send(number, 0x80 | 101, struct.pack("!BBH", key, 0x80, 100))
    await until(lambda: len(media.keys) == 3)
    for key in "223":
        media.take_info_key(key)
    assert ("".join(media.keys), media.heard) == ("1223", b"")


def strength(pcm, hz, rate):
    """The amplitude of a tone in the best 20 ms."""
    samples, size = to_samples(bytes(pcm)), rate // 50
    frames = samples[: len(samples) // size * size].reshape(-1, size)
    return np.abs(frames @ np.exp(2j * np.pi * hz * np.arange(size) / rate)).max(initial=0) * 2 / size


def chord(rate):
    times = np.arange(rate // 2) / rate
    return to_pcm(sum(4000 * np.sin(2 * np.pi * hz * times) for hz in (1000, 5500) if hz < rate / 2))


def connect(first, second, formats):
    offer = re.sub(rb"(m=audio \d+ \S+) .*", rb"\1 " + formats.encode(), first.offer())
    first.accept(sdp.read(second.answer(sdp.read(offer))))


@pytest.mark.parametrize(("one", "other"), [("9 101", "111 110"), ("8 101", "111 101"), ("9 101", "0 101")])
async def test_a_bridge_joins_two_codecs_and_passes_keys_and_the_wide_band(open_media, one, other):
    caller, near, far, person = (open_media(offer_srtp=each) for each in (True, False, False, False))
    connect(caller, near, one)
    connect(far, person, other)
    near.relay_to(far, lambda: None)
    far.relay_to(near, lambda: None)
    for end in (caller, person):
        end.begin()
        end.play(chord(end.rate))
    is_wide = caller.rate == person.rate == 16_000
    assert is_wide == (other == "111 110")
    for end in (caller, person):
        await until(lambda end=end: 3000 < strength(end.heard, 5500 if is_wide else 1000, end.rate) < 5000)
        assert end.send_keys("11#")
    await until(lambda: caller.keys == person.keys == ["1", "1", "#"])


async def test_a_bridge_plays_keys_as_tones_to_a_leg_with_no_events(open_media):
    caller, near, far, person = (open_media() for _ in range(4))
    connect(caller, near, "9 101")
    connect(far, person, "0")
    near.relay_to(far, lambda: None)
    for each in (far, caller, person):
        each.begin()
    assert (caller.send_keys("5"), person.send_keys("5")) == (True, False)
    await until(lambda: ToneDetector(8000).hear(bytes(person.heard))[1] == "5")


@pytest.mark.parametrize("rate", [8000, 16_000])
@pytest.mark.parametrize("formats", ["0", "9", "97"])
def test_each_codec_keeps_time_at_either_rate_and_a_lost_packet_leaves_no_hole(formats, rate):
    theirs, heard, pcm, size = described(formats), bytearray(), chord(rate), rate // 25
    sender, receiver = rtp.Sender(theirs.codec, rate), rtp.Receiver(heard.extend, print, rate)
    packets = [rtp.unpack(sender.pack(pcm[at : at + size], theirs)) for at in range(0, len(pcm), size)]
    for each in packets[:10] + packets[11:]:
        receiver.add(each, theirs)
    assert (packets[1].timestamp - packets[0].timestamp) % 2**32 == (960 if formats == "97" else 160)
    assert formats == "97" or {len(each.payload) for each in packets} == {160}
    assert (abs(len(heard) - len(pcm)) <= size // 4, 3500 < strength(heard, 1000, rate) < 4500) == (True, True)
    assert strength(heard[10 * size :][:size], 1000, rate) > 1500


@settings(max_examples=500)
@given(damaged(body("97 9 0 96", CRYPTO + "|2^20|1:4 WSH=64", "a=rtcp:5 IN", "a=rtcp-mux", protocol="RTP/SAVP")))
def test_a_damaged_description_is_refused_or_answered_and_never_in_the_clear(data):
    with contextlib.suppress(Refusal):
        theirs, ours = sdp.read(data), author(require_srtp=True)
        answer = sdp.read(ours.answer(theirs))
        assert (answer.codec, answer.crypto.suite, answer.protocol) == (
            theirs.codec,
            theirs.crypto.suite,
            theirs.protocol,
        )
        (cipher := srtp.Cipher()).use(ours.crypto, theirs.crypto)
        assert [cipher.unprotect(data[:size], size % 2) for size in (0, 1, 12, 13, 40, 2047)] == [None] * 6


@settings(max_examples=200)
@given(
    st.lists(
        st.tuples(
            st.integers(0, 9) | st.integers(0, 2**16 - 1),
            st.sampled_from([0, 9, 96, 97, 200, 201, 224]),
            st.binary(min_size=1, max_size=60),
            st.integers(0, 2**32 - 1) | st.integers(0, 4000),
        ),
        max_size=20,
    )
)
def test_any_packets_in_any_codec_give_bounded_audio_real_keys_and_a_sound_report(packets):
    audio, keys, theirs, reporter = [], [], described("97 9 0 96"), rtcp.Reporter(0)
    receiver = rtp.Receiver(audio.append, keys.append, 16_000)
    for at, details in enumerate(packets):
        reporter.read(data := packet(*details), at)
        if unpacked := rtp.unpack(data):
            reporter.count(unpacked, at)
            receiver.add(unpacked, theirs)
        receiver.beat(theirs)
    assert all(len(pcm) % 2 == 0 and len(pcm) < 20_000 for pcm in audio) and set(keys) <= set("0123456789*#ABCD")
    assert len(RtcpPacket.parse(reporter.report(rtp.Sender("pcmu/8000", 8000), 99, 1e9))) == 2
