"""Fuzzing what reads a SIP peer's bytes: each gives a result or a refusal, whatever it is given."""

import re
import struct

from hypothesis import given, settings
from hypothesis import strategies as st

from ringfence_voice.transports.sip import digest, messages, rtp, sdp
from ringfence_voice.transports.sip.key_events import EVENTS
from ringfence_voice.transports.sip.line import read_terms
from ringfence_voice.transports.sip.user_agent import _caller_of

SDP = (
    b"v=0\r\no=- 1 1 IN IP4 192.0.2.1\r\nc=IN IP4 192.0.2.1\r\nm=video 4 RTP/AVP 31\r\n"
    b"m=audio 4000 RTP/AVP 18 8 0 97\r\n"
    b"c=IN IP6 2001:db8::1\r\na=rtpmap:97 telephone-event/8000\r\na=sendonly\r\n"
)
HEADERS = (
    b"v: SIP/2.0/UDP [2001:db8::1]:5060;branch=z9hG4bK1;rport, SIP/2.0/TCP b.example\r\n"
    b'f: "A \\"<x>" <sip:%2B15550100@a.example;user=phone>;tag=1\r\nt: tel:+15550199\r\ni: one@a\r\nCSeq: 1 INVITE\r\n'
    b'm: <sip:a@192.0.2.1>\r\nx: 90;refresher=uas\r\nk: timer\r\nWWW-Authenticate: Digest realm="r", nonce="n"\r\n'
    b"c: application/sdp\r\n\r\n"
)
INVITE, CHALLENGE = (start + HEADERS + SDP for start in (b"INVITE sip:b@b.example SIP/2.0\r\n", b"SIP/2.0 401 No\r\n"))
SPLINTERS = st.binary(max_size=3) | st.sampled_from(
    [
        b"\r\n",
        b"\n",
        b" ",
        b'"',
        b"<",
        b">",
        b";self",
        b"=",
        b",",
        b"-1",
        b"9" * 3000,
        b" " * 3000,
        "²".encode(),
        b"a." * 900,
    ]
)


@st.composite
def damaged(draw, original):
    data = bytearray(original)
    for at, length, splinter in draw(
        st.lists(st.tuples(st.integers(0, len(data)), st.integers(0, 12), SPLINTERS), max_size=4)
    ):
        data[at : at + length] = splinter
    return bytes(data)


def test_the_sample_is_understood():
    request = messages.parse(INVITE)
    offer, timer = read_terms(request)
    assert (request.branch, request.to_tag, _caller_of(request)) == ("z9hG4bK1", "", "+15550100")
    assert (offer.host, offer.audio_type, offer.keys_type, offer.on_hold, timer.ours) == (
        "2001:db8::1",
        8,
        97,
        True,
        True,
    )


def test_the_digest_of_rfc_2617():
    given = {"realm": "testrealm@host.com", "nonce": "dcd98b7102dd2f0e8b11d0f600bfb0c093", "qop": "auth,auth-int"}
    answer = digest._answer(given, "GET", "/dir/index.html", "Mufasa", "Circle Of Life", "0a4f113b")
    assert 'response="6629fae49393a05397450978507c4ef1"' in answer


@settings(max_examples=1500)
@given(damaged(INVITE) | damaged(CHALLENGE))
def test_a_damaged_message_is_refused_or_gets_a_well_formed_answer(data):
    try:
        message = messages.parse(data)
        _caller_of(message)
        offer, _ = read_terms(message)
        body = sdp.Author("192.0.2.9", 10000, 1, False, False).answer(offer) if offer else b""
        extra = digest.credentials_for(message, "sip:x", "user", "password").items()
        response = messages.response_to(message, ("192.0.2.1", 5060), 200, "tag", extra, body)
        assert not offer or sdp.read(body).codec == offer.codec
    except messages.Refusal as refusal:
        response = messages.refusal_of(data, refusal.code) or b"\r\n\r\n"
        assert len(response) < len(data) + 80
    assert (b"\r\n\r\n" in response, re.search(rb"\r(?!\n)|(?<!\r)\n", response)) == (True, None)


@settings(max_examples=300)
@given(
    st.lists(
        st.tuples(
            st.sampled_from([0x80, 0x91, 0xA0, 0x00]),
            st.sampled_from([0, 8, 13, 97, 200, 55]),
            st.integers(0, 9),
            st.integers(0, 2**32 - 1) | st.integers(0, 4000),
            st.binary(max_size=40),
        )
    )
)
def test_any_packets_give_bounded_whole_samples_and_real_keys(packets):
    audio, keys, theirs = [], [], sdp.read(SDP)
    receiver = rtp.Receiver(audio.append, keys.append)
    for flags, kind, number, timestamp, rest in packets:
        if packet := rtp.unpack(struct.pack("!BBHII", flags, kind, number, timestamp, 1) + rest):
            receiver.add(packet, theirs)
        receiver.beat(theirs)
    assert all(len(pcm) % 2 == 0 and len(pcm) < 8100 for pcm in audio) and set(keys) <= set(EVENTS)
