"""Telnyx and Plivo, against their SDKs, and what is peculiar to each one's stream."""

import asyncio
import base64
import json
from types import SimpleNamespace
from urllib.parse import urlencode
from xml.etree import ElementTree

import aiohttp
import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from carrier import CREDENTIALS, DIALECTS, PLIVO, RATE, TELNYX, TOKEN, connect, post, ring
from on_record import call_on_record
from ringfence_voice.audio.pcm import to_alaw
from ringfence_voice.transports.callers import identity_of
from ringfence_voice.transports.carriers import stream as streaming
from ringfence_voice.transports.carriers.dialect import Leg, StreamStart
from ringfence_voice.transports.carriers.plivo import Plivo
from ringfence_voice.transports.carriers.twilio import Twilio
from support import pcm_of, until


@pytest.fixture
async def http():
    async with aiohttp.ClientSession() as session:
        yield session


def canonical(xml):
    return ElementTree.canonicalize(xml if isinstance(xml, str) else ElementTree.tostring(xml), strip_text=True)


async def test_our_xml_is_what_the_sdks_would_write(server, http):
    from plivo import plivoxml
    from twilio.twiml.voice_response import VoiceResponse

    twilio, plivo = [await post(http, f"{server.url}/{d.name}/voice", d.new_form(), dialect=d) for d in DIALECTS[::2]]
    url, token = DIALECTS[0].target(twilio)
    (expected := VoiceResponse()).connect(action=f"{server.url}/twilio/after").stream(url=url).parameter("token", token)
    assert canonical(twilio) == canonical(str(expected))
    stream = plivoxml.StreamElement(
        PLIVO.target(plivo)[0], True, contentType="audio/x-mulaw;rate=8000", keepCallAlive=True
    )
    after = plivoxml.RedirectElement(f"{server.url}/plivo/after", method="POST")
    assert canonical(plivo) == canonical(plivoxml.ResponseElement().add(stream).add(after).to_string())


@pytest.mark.parametrize("dialect", DIALECTS, ids=lambda each: each.name)
async def test_signatures_and_tokens(server, http, dialect):
    url, form = f"{server.url}/{dialect.name}/voice?b=2&a=x+y", dialect.new_form() | {"Blank": "", "Name": "A & B"}
    assert (await post(http, url, form, dialect=dialect)).tag == "Response"
    for headers in (dialect.sign(url, form | {"From": "+15550666"}), {"Unsigned": "yes"}):
        assert (await post(http, url, form, headers=headers))[0] == 403
    target = await ring(http, server, dialect)
    async with connect(http, *target, dialect=dialect) as first:
        await first.press("1#")
        await until(lambda: first.audio)
        async with connect(http, *target, dialect=dialect) as second:
            await until(lambda: second.closed_at)
        assert (second.socket.close_code, first.closed_at) == (1008, None)
        await first.socket.send_str("{" * 300_000)
        await until(lambda: first.closed_at)


async def test_telnyx_signatures_age_as_its_sdk_says(server, http):
    from telnyx.lib.webhook_verification import WebhookVerificationError, verify_webhook_signature

    url, form, key = f"{server.url}/telnyx/voice", TELNYX.new_form(), CREDENTIALS["TELNYX_PUBLIC_KEY"]
    fresh, stale = TELNYX.sign(url, form, age=200), TELNYX.sign(url, form, age=400)
    verify_webhook_signature(urlencode(form), fresh, key)
    with pytest.raises(WebhookVerificationError):
        verify_webhook_signature(urlencode(form), stale, key)
    stream = (await post(http, url, form, headers=fresh)).find("Connect/Stream")
    assert (stream.get("bidirectionalMode"), (await post(http, url, form, headers=stale))[0]) == ("rtp", 403)


async def test_telnyx_audio_and_keys_are_put_in_order(server, http):
    url, call_id, _ = await ring(http, server, TELNYX)
    alaw = to_alaw(bytes(RATE) + pcm_of("six_digits", RATE) + bytes(5 * RATE))
    async with http.ws_connect(url) as socket:
        await socket.send_json({"event": "start", "start": {"media_format": {"encoding": "PCMA"}}})
        for chunk in [0, *(n for first in range(1, len(alaw) // 160, 3) for n in (first + 2, first + 1, first))]:
            payload = base64.b64encode(alaw[chunk * 160 :][:160]).decode()
            await socket.send_json({"event": "media", "media": {"chunk": str(chunk + 1), "payload": payload}})
        await socket.receive_json()
        for digit, second in (("2", 2), ("#", 3), ("1", 1)):
            await socket.send_json(
                {"event": "dtmf", "occurred_at": f"2027-01-01T00:00:0{second}Z", "dtmf": {"digit": digit}}
            )
        await until(lambda: f"{call_id.replace(':', '_')}: turn 2" in server.log)
    turns = (await call_on_record(server, call_id.replace(":", "_"), turns=2))["turns"]
    assert [turn["user"] for turn in turns] == ["482913", "12"]


@pytest.mark.parametrize(
    ("given", "identity"),
    [
        *[(each, "+15550100") for each in ("+15550100", "tel:+1-555-0100", "sip:+15550100;npdi@192.0.2.1")],
        *[
            (each, None)
            for each in ("", "Anonymous", "+266696687", "sip:Restricted@x", "sip:7@anonymous.invalid", "000", "u7")
        ],
        ("1001", "tel:1001"),
        ("sip:desk@pbx.example", "sip:desk@pbx.example"),
        ("client:desk", "client:desk"),
    ],
)
def test_who_is_calling(given, identity):
    assert identity_of(given) == identity


@given(st.text() | st.from_regex(r"(sip:|tel:|client:)?\+?[0-9a-z@;]*"))
def test_a_caller_never_has_a_bare_name(text):
    assert (identity_of(text) or "+").startswith(("+", "tel:", "sip:", "client:"))


async def test_our_dial_is_what_the_sdks_would_write():
    from plivo import plivoxml
    from twilio.twiml.voice_response import VoiceResponse

    leg = Leg("+15550123", "+15550100", 30, "https://a.example/up?a=1&b=2", "https://a.example/end")
    (twilio := VoiceResponse()).dial(action=leg.ended_url, timeout=30, caller_id=leg.caller_id).number(
        leg.number, status_callback=leg.answered_url, status_callback_event="answered"
    )
    dial = plivoxml.DialElement(leg.ended_url, timeout=30, caller_id=leg.caller_id, callback_url=leg.answered_url)
    plivo = plivoxml.ResponseElement().add(dial.add_number(leg.number)).to_string()
    for dialect, expected in ((Twilio(TOKEN), str(twilio)), (Plivo(TOKEN), plivo)):
        dialect.transfer(response := ElementTree.Element("Response"), leg)
        assert canonical(response) == canonical(expected)


@pytest.mark.parametrize(("encoding", "codec", "rate"), [("G722", "g722", 16000), ("OPUS", "libopus", 48000)])
async def test_telnyx_passes_on_a_wideband_call_as_it_is(server, http, encoding, codec, rate):
    encoder = av.CodecContext.create(codec, "w")
    encoder.sample_rate, encoder.layout, encoder.format = rate, "mono", "s16"
    samples = np.frombuffer(bytes(rate) + pcm_of("six_digits", rate) + bytes(4 * rate), np.int16)
    (frame := av.AudioFrame.from_ndarray(samples[None], "s16", "mono")).sample_rate = rate
    packets = [b"", b"\xff", *map(bytes, encoder.encode(frame))]
    url, call_id, _ = await ring(http, server, TELNYX)
    async with http.ws_connect(url) as socket:
        await socket.send_json({"event": "start", "start": {"media_format": {"encoding": encoding}}})
        for chunk in (number ^ 1 if number > 1 else number for number in range(len(packets) // 2 * 2)):
            payload = base64.b64encode(packets[chunk]).decode()
            await socket.send_json({"event": "media", "media": {"chunk": str(chunk), "payload": payload}})
        await socket.receive_json()
    assert (await call_on_record(server, call_id.replace(":", "_"), turns=1))["turns"][0]["user"] == "482913"


async def test_a_long_sentence_is_held_back_until_the_carriers_queue_has_room(monkeypatch):
    async def send_text(text):
        sent.append(json.loads(text)["event"])

    sent, clock = [], SimpleNamespace(now=100.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(streaming, "time", clock)
    socket = SimpleNamespace(send_text=send_text, receive=asyncio.Event().wait)
    stream = streaming.Stream(socket, Plivo(TOKEN), StreamStart("S1", "audio/x-mulaw"))
    carrying = asyncio.create_task(stream.carry(SimpleNamespace(hang_up=lambda: None)))
    stream.play(bytes(50 * 2 * RATE))  # a message for each second
    stream.mark(lambda: None)
    assert await until(lambda: sent) == ["playAudio"] * 21
    clock.now += 15
    assert await until(lambda: sent[21:]) == ["playAudio"] * 15
    stream.clear()
    stream.play(bytes(2 * RATE))
    stream.mark(lambda: None)
    assert await until(lambda: sent[36:]) == ["clearAudio", "playAudio", "checkpoint"]
    stream.end()
    await carrying
