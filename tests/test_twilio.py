import asyncio

import aiohttp
import pytest

from carrier import RATE, TOKEN, connect, phone, post, ring
from ringfence_voice.transports.carriers.dialect import Webhook
from ringfence_voice.transports.carriers.twilio import Twilio
from support import Server, apology_sound, likeness, until


@pytest.fixture
async def http():
    async with aiohttp.ClientSession() as session:
        yield session


def test_twilios_published_signature():
    number = "+14158675309"
    form = {"CallSid": "CA1234567890ABCDE", "Caller": number, "Digits": "1234", "From": number, "To": "+18005551212"}
    for url in ("https://mycompany.com/myapp.php?foo=1&bar=2", "https://mycompany.com:443/myapp.php?foo=1&bar=2"):
        webhook = Webhook(url, b"", list(form.items()), {"X-Twilio-Signature": "RSOYDt4T1cUTdK1PDd93/VVr8B8="})
        assert (Twilio("12345").is_signed(webhook), Twilio("12346").is_signed(webhook)) == (True, False)


async def test_a_failed_guard_is_heard_and_the_next_turn_works(server, ringfence_simulator):
    async with phone(server) as call:
        await call.say("outage")
        await until(lambda: call.marks)
        assert likeness(call.audio, apology_sound(ringfence_simulator, RATE), RATE) > 0.85
        call.audio.clear()
        await call.say("question")
        await until(lambda: call.audio)
        assert likeness(call.audio, apology_sound(ringfence_simulator, RATE), RATE) < 0.75
    await until(lambda: f"{call.call_id}: turn 2 answered" in server.log)
    assert "tomorrow" not in server.log


async def test_speaking_or_keying_over_the_agent_clears_its_audio(server):
    async with phone(server) as call:
        await call.press("1#")
        await until(lambda: call.audio)
        await call.say("wait")
        await until(lambda: call.clears == 1 and call.dry_at)
        await call.press("2")
        await until(lambda: call.clears == 2)


async def test_a_line_that_sends_no_silence_still_gets_its_answer(server):
    async with phone(server) as call:
        await call.say("question", silence=0)
        assert await until(lambda: call.audio)


async def test_a_goodbye_plays_out_through_the_far_ends_buffer_and_a_transfer_follows(tmp_path, write_agent):
    source = """
    def model(conversation):
        current_call().transfer("+15550123")
        return "Thank you very much for calling us today, and we hope to hear from you again soon."
    agent = Agent(model=model)
    """
    with Server(tmp_path, "--allow-dial", "+1555", agent=write_agent(source), TWILIO_AUTH_TOKEN=TOKEN) as server:
        async with phone(server, delay=1.0) as call:
            await call.press("1#")
            await until(lambda: call.closed_at)
            assert (len(call.audio) > 8 * RATE, call.closed_at >= call.dry_at, call.clears) == (True, True, 0)
            after = [await post(call.http, server.url + "/twilio/after", {"CallSid": call.call_id}) for _ in range(2)]
            assert [(each[0].tag, each[0].findtext("Number")) for each in after] == [
                ("Dial", "+15550123"),
                ("Hangup", None),
            ]


async def test_a_wrong_signature_is_refused(server, http):
    status, text = await post(http, server.url + "/twilio/voice", {"CallSid": "CA1"}, "https://elsewhere.example/")
    assert (status, "X-Twilio-Signature" in text) == (403, True)
    assert (await post(http, server.url + "/twilio/voice", {"CallSid": "CA1", "Pad": "x" * 70_000}))[0] == 413


async def test_a_token_opens_one_stream_for_its_own_call(server, http):
    url, call_id, token = await ring(http, server)
    other = await ring(http, server)
    async with connect(http, url, call_id, token) as good:
        await until(lambda: f"{call_id}: started" in server.log)
        for attempt in ((call_id, token), (call_id, other[2]), (call_id, "guess"), (call_id, None)):
            async with connect(http, url, *attempt) as bad:
                await until(lambda bad=bad: bad.closed_at)
                assert bad.socket.close_code == 1008
        assert not good.closed_at


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ("{not json", "not a JSON object"),
        ("[" * 100_000, "not a JSON object"),
        ('{"event": "media", "media": {"payload": "***"}}', "not base64"),
        ('{"event": "media", "media": {}}', "lacks 'payload'"),
        ('{"event": "dtmf", "dtmf": {"digit": "<"}}', "a key must be"),
    ],
    ids=range(5),
)
async def test_a_bad_message_closes_its_own_stream_only(server, message, cause):
    async with phone(server) as bystander, phone(server) as call:
        await call.socket.send_json({"event": "something new"})
        await call.socket.send_str(message)
        await until(lambda: call.closed_at and cause in server.log)
        assert call.socket.close_code == 1008
        await bystander.press("1#")
        await until(lambda: bystander.audio)


async def test_a_flood_of_audio_ends_the_call(server):
    async with phone(server) as call:
        for _ in range(4):
            await call.send("media", payload="////" * 60_000)
        await until(lambda: f"{call.call_id}: ended (audio was sent faster than real time)" in server.log)


async def test_behind_a_proxy_and_when_full(tmp_path, http):
    public = "https://voice.example.com/line"
    with Server(tmp_path, "--public-url", public, "--max-calls", "1", TWILIO_AUTH_TOKEN=TOKEN) as server:
        form, webhook = {"CallSid": "CA1", "From": "Anonymous", "Blank": ""}, server.url + "/twilio/voice"
        stream = (await post(http, webhook, form, public + "/twilio/voice")).find("Connect/Stream")
        assert stream.get("url") == "wss://voice.example.com/line/twilio/stream"
        async with connect(http, server.url + "/twilio/stream", "CA1", stream[0].get("value")):
            await asyncio.sleep(0.2)
            assert (await post(http, webhook, form, public + "/twilio/voice"))[0].tag == "Reject"
