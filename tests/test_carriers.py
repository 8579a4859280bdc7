"""Telnyx and Plivo, against their SDKs; and calling out through Twilio, against a stand-in."""

import asyncio
import base64
import json
from urllib.parse import urlencode
from xml.etree import ElementTree

import aiohttp
import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from carrier import CREDENTIALS, DIALECTS, PLIVO, RATE, TELNYX, TOKEN, connect, phone, post, ring
from ringfence import RingfenceError
from ringfence_voice.audio.pcm import to_alaw
from ringfence_voice.outbound import place_call
from ringfence_voice.transports.callers import identity_of
from support import Server, free_port, pcm_of, ringfence, until

KEY = "a-key-of-sixteen-characters"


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
    turns = await (await http.get(f"{server.url}/inspector/calls/{call_id.replace(':', '_')}")).json()
    assert [turn["passed"] for turn in turns] == ["482913", "12"]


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


async def test_calling_out_through_twilio_and_the_limit_on_transfers(tmp_path, http, write_agent):
    requests, port = [], free_port()

    async def create_call(request):
        requests.append((request.path, request.headers["Authorization"], dict(form := await request.post())))
        if form["To"].endswith("9"):
            return web.json_response({"code": 21211, "message": "Invalid 'To' Phone Number"}, status=400)
        return web.json_response({"sid": "CA9"}, status=201)

    source = """
    def model(conversation):
        current_call().transfer("+" + conversation[-1]["content"])
        return User.current().id
    agent = Agent(model=model, phrases=Phrases(no_transfer="No."))
    """
    runner = web.ServerRunner(web.Server(create_call))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    options = (
        "--allow-dial",
        "+1555,+4420",
        "--caller-id",
        "+15550199",
        "--twilio-api-url",
        f"http://127.0.0.1:{port}",
    )
    secrets = {"TWILIO_AUTH_TOKEN": TOKEN, "TWILIO_ACCOUNT_SID": "AC1", "RINGFENCE_API_KEY": KEY}
    with Server(tmp_path, *options, agent=write_agent(source), **secrets) as server:
        for number, more, cause in [
            ("+15550123", {}, "HTTP 401"),
            ("+19005550123", {"api_key": KEY}, "--allow-dial"),
            ("+1555&To=+1900", {"api_key": KEY}, "E.164"),
            ("+15550123", {"api_key": KEY, "via": "sip"}, "--sip-server"),
            ("+15550129", {"api_key": KEY}, "Invalid 'To'"),
        ]:
            with pytest.raises(RingfenceError, match=cause):
                await asyncio.to_thread(place_call, number, server=server.url, **more)
        dialled = await asyncio.to_thread(ringfence, "dial", "+15550123", "--server", server.url, RINGFENCE_API_KEY=KEY)
        form = {"To": "+15550123", "From": "+15550199", "Url": f"{server.url}/twilio/voice"}
        login = "Basic " + base64.b64encode(f"AC1:{TOKEN}".encode()).decode()
        assert (dialled.stdout, requests[1:]) == ("CA9\n", [("/2010-04-01/Accounts/AC1/Calls.json", login, form)])

        async with phone(server, CallSid="CA9", Direction="outbound-api", From="+15550199", To="+15550123") as call:
            await call.press("19005550123#")
            await until(lambda: "not in --allow-dial" in server.log and call.audio)
            await call.press("442079460000#")
            await until(lambda: call.closed_at)
            assert (await call.after()).find("Dial").text == "+442079460000"
        turns = await http.get(f"{server.url}/inspector/calls/CA9", headers={"Authorization": f"Bearer {KEY}"})
        assert json.loads(await turns.text())[0]["reply"] == "+15550123"
    await runner.cleanup()
