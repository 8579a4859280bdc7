"""Fuzzing what reads addresses and routes from a SIP peer's bytes."""

import asyncio
import contextlib
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ringfence_voice.transports.sip import digest, flows, messages, streams
from ringfence_voice.transports.sip.locating import Hop, hop_to
from ringfence_voice.transports.sip.peer import sender_of
from ringfence_voice.transports.sip.refer import Referral, _uris_for
from test_sip_parsers import damaged

NOTIFY = (
    b"NOTIFY sip:a@b SIP/2.0\r\nVia: SIP / 2.0 / UDP [2001:db8::1] : 5070;branch=z9hG4bK1\r\n"
    b'f: "A" <sip:a@b.example>;tag=ringfence-1-x\r\nTo: <sip:b@b>;tag=ringfence-2-y\r\ni: one\r\nCSeq: 1 NOTIFY\r\n'
    b"Event: refer;id=7\r\nl: 16\r\n\r\nSIP/2.0 486 Busy"
)


@pytest.mark.parametrize(
    ("uri", "hop"),
    [
        ("sip:192.0.2.1;lr", Hop("192.0.2.1", None, "UDP")),
        ("sip:+1555;npdi@a.example:5070;Transport=TLS;lr?x=y", Hop("a.example", 5070, "TLS")),
        ("SIPS:a@[2001:db8::1]:5061;transport=tcp", Hop("2001:db8::1", 5061, "TLS")),
        ("sip:a;transport=tcpx", Hop("a", None, "UDP")),
        *((each, None) for each in ("sip:a:0", "sip:a:65536", "sip:", "tel:+15550100", "sip:a b", "sip:a>")),
    ],
)
def test_the_way_to_a_uri(uri, hop):
    assert hop_to(uri) == hop


def test_a_request_names_its_process_in_to_and_a_response_in_from():
    response = NOTIFY.replace(b"NOTIFY sip:a@b SIP/2.0", b"SIP/2.0 200 OK")
    untagged = NOTIFY.replace(b";tag=ringfence-2-y", b"") + b"\nTo: a;tag=ringfence-3-z"
    assert [flows.process_named_in(each) for each in (NOTIFY, response, untagged)] == [2, 1, None]


@settings(max_examples=200)
@given(damaged(b"sips:a;b@[2001:db8::1]:5061;transport=tcp?x=y") | damaged(b"sip:a.example:5060;lr"))
def test_any_contact_gives_a_usable_hop_or_none_and_a_well_formed_refer_to(data):
    uri = data.decode(errors="replace")
    if hop := hop_to(uri):
        assert (0 < hop.usual_port <= 65535, hop_to(f"sip:{hop.authority}")[:2]) == (True, hop[:2])
    for each in _uris_for(
        "+15550123", SimpleNamespace(remote=uri, target=uri, settings=SimpleNamespace(sip_server=""))
    ):
        assert each.isascii() and not set(each) & set("<> \r\n,;")


@settings(max_examples=200)
@given(damaged(NOTIFY), st.integers(1, 300))
def test_a_damaged_message_is_routed_framed_and_followed_or_refused(data, piece):
    async def read(size):
        async def feed():
            for at in range(0, len(stream), size):
                reader.feed_data(stream[at : at + size])
                await asyncio.sleep(0)
            reader.feed_eof()

        reader, found = asyncio.StreamReader(messages.MAX_BYTES), []
        feeding = asyncio.create_task(feed())
        with contextlib.suppress(streams.Unframed):
            async for each in streams.messages_in(reader):
                found.append(each)
        await feeding
        return found

    async def check():
        whole = await read(len(stream))
        assert (whole[0], await read(piece * 20)) == (NOTIFY, whole)
        referral = Referral(None)
        referral._status = status = asyncio.get_running_loop().create_future()
        with contextlib.suppress(messages.Refusal):
            referral.follow(message := messages.parse(data))
            assert not digest.is_stale(message)
        assert not status.done() or 200 <= status.result() < 700

    stream = NOTIFY + b"\r\n\r\n" + data + NOTIFY
    asyncio.run(check())
    host, port = sender_of(data, ("2001:db8::1", 9)).address
    assert (host, 0 < port <= 65535, 0 <= (flows.process_named_in(data) or 0) < 1000) == ("2001:db8::1", True, True)
