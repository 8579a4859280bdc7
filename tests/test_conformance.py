"""What must hold on every kind of line. A line's scenarios run side by side, since each takes real time."""

import asyncio
import time
from contextlib import AsyncExitStack, asynccontextmanager

import pytest

from agents.scripted import MINUTE
from carrier import CREDENTIALS
from host_app import HostApp
from on_record import call_on_record, calls_started
from phones import CERTIFICATE, EVERY_LINE, LINES
from support import Server, apology_sound, likeness, pcm_of, until

pytestmark = pytest.mark.slow


class Exchange:
    """Places calls, and reads what the server's record says of each."""

    def __init__(self, server):
        self.server, self.one_at_a_time = server, asyncio.Lock()

    @asynccontextmanager
    async def dial(self, line):
        async with AsyncExitStack() as stack:
            async with self.one_at_a_time:
                known = len(calls_started(self.server))
                phone = await stack.enter_async_context(LINES[line](self.server))
                (phone.id_on_record,) = await until(lambda: calls_started(self.server)[known:])
            yield phone

    async def record(self, phone, **wanted):
        return await call_on_record(self.server, phone.id_on_record, **wanted)

    async def turn(self, phone, number):
        """Once its reply has been heard or cut off."""
        return (await self.record(phone, turns=number))["turns"][number - 1]

    async def ending(self, phone):
        return (await self.record(phone, ended=True))["reason"]


MOUNTED = f"""
from agents.scripted import agent
ports = dict(sip_port=0, sip_tls_port=0, sip_cert={CERTIFICATE!r}, audiosocket_port=0)
app.mount("/api/voice", asgi(agent, **ports, line_timeout=6, allow_dial=["+1555"]))
"""


@pytest.fixture(scope="module", params=["command", pytest.param("mounted", marks=pytest.mark.peers)])
def switchboard(tmp_path_factory, request):
    folder, options = tmp_path_factory.mktemp("lines"), (*EVERY_LINE, "--line-timeout", "6", "--allow-dial", "+1555")
    # With several voices on one decoder, a phone line's "refund" is sometimes "reset and" unless it is listened for.
    variables = CREDENTIALS | {"LISTEN_FOR": "refund outage"}
    if request.param == "command":
        starting = Server(folder, *options, **variables)
    else:
        starting = HostApp(folder, MOUNTED, "--ws-ping-interval=2", "--ws-ping-timeout=4", **variables)
    with starting as server:
        if request.param == "mounted":
            server.visit("/api/voice")
        yield server
        assert "a background task failed" not in server.log


@pytest.fixture
def exchange(switchboard):
    return Exchange(switchboard)


async def hear_out(phone):
    await until(lambda: phone.sound_at and phone.quiet_for > 1)


@pytest.mark.parametrize("line", LINES)
async def test_a_line(exchange, line, ringfence_simulator):
    apologies = {rate: await asyncio.to_thread(apology_sound, ringfence_simulator, rate) for rate in (8000, 16000)}

    async def a_turn_and_then_the_caller_hangs_up(phone):
        phone.say("question")
        turn = await exchange.turn(phone, 1)
        assert (turn["outcome"], turn["assistant"]) == ("answered", "Your case is open, and we will be in touch.")
        assert (await exchange.record(phone))["caller"] == (None if line == "webrtc" else "+15550100")
        await until(lambda: phone.sound_at)
        await phone.hang_up()
        assert await exchange.ending(phone) == "caller hung up"

    async def a_block(phone):
        phone.say("refund_no_number")
        turn = await exchange.turn(phone, 1)
        assert (turn["blocked_by"], [step["kind"] for step in turn["steps"]]) == ("order-id-guard", ["preprocessor"])
        await until(lambda: phone.sound_at)

    async def a_failed_guard(phone):
        phone.say("outage")
        turn = await exchange.turn(phone, 1)
        assert (turn["outcome"], turn["causes"]) == ("failed", {"failedPreprocessor": "flaky-guard"})
        await hear_out(phone)
        assert likeness(phone.audio, apologies[phone.rate], phone.rate) > 0.8

    async def keys_and_an_interruption(phone):
        await phone.press("700#")
        await until(lambda: phone.sound_at)
        await asyncio.sleep(1)
        phone.say("question")
        first, second = [await exchange.turn(phone, number) for number in (1, 2)]
        assert (first["user"], "tomorrow" in second["user"]) == ("700", True)
        await asyncio.wait_for(hear_out(phone), 25)  # the first reply would last a minute
        assert len(first["assistant"]) < len(MINUTE) * 0.9

    async def the_agent_hangs_up(phone):
        await phone.press("701#")
        await until(lambda: phone.closed)
        assert (await exchange.ending(phone), len(phone.audio) > 3 * 2 * phone.rate) == ("agent hung up", True)

    async def a_transfer(phone):
        await phone.press("702#")
        if line == "webrtc":
            assert "can't transfer" in (await until(lambda: phone.client.of_type("said")))[0]["text"]
        else:
            await until(lambda: phone.closed)
            assert (await exchange.ending(phone), await phone.transferred_to()) == ("transferred", "+15550123")

    async def a_transfer_that_fails(phone):
        phone.refuse_transfers()
        await phone.press("702#")
        await until(lambda: f"{phone.id_on_record}: the transfer was not made" in exchange.server.log)
        heard = time.monotonic()
        await until(lambda: phone.sound_at > heard)
        await phone.press("701#")
        assert await exchange.ending(phone) == "agent hung up"

    room = asyncio.Semaphore(3 if line == "webrtc" else 6)  # Opus and encryption at both ends starve a busy machine

    async def run(scenario):
        async with room, exchange.dial(line) as phone:
            await scenario(phone)

    scenarios = (a_turn_and_then_the_caller_hangs_up, a_block, a_failed_guard, keys_and_an_interruption)
    if line not in ("webrtc", "audiosocket"):  # where it cannot be made, or is left to the dialplan
        scenarios += (a_transfer_that_fails,)
    async with asyncio.TaskGroup() as group:
        for scenario in (*scenarios, the_agent_hangs_up, a_transfer):
            group.create_task(run(scenario))


async def test_speech_with_a_burst_of_loss_makes_no_turn_on_any_line_that_numbers_its_packets(exchange):
    async def lose_a_word(line):
        async with exchange.dial(line) as phone:
            source, step = (phone.client.microphone, "recv") if line == "webrtc" else (phone, "send")
            phone.speak(bytes(4 * 8000) + pcm_of("refund_no_number", 8000))
            go_on, last_second = getattr(source, step), 2 * phone.rate

            async def lose_when_due(*frame):  # by the audio and not the clock, so that a busy machine cannot miss it
                if len(source.queued) < last_second:
                    setattr(source, step, go_on)
                    phone.lose(10)
                return await go_on(*frame)

            setattr(source, step, lose_when_due)
            await until(lambda: phone.sound_at)
            await phone.press("701#")
            assert (await exchange.turn(phone, 1))["user"] == "701"

    await asyncio.gather(*map(lose_a_word, ("twilio", "telnyx", "sip", "webrtc")))


async def test_a_peer_that_vanishes_is_noticed_on_every_line(exchange):
    async def vanish(line):
        async with exchange.dial(line) as phone:
            await phone.press("700#")  # so that it is not the idle timer that ends the call
            await until(lambda: phone.sound_at)
            phone.vanish()
            return await exchange.ending(phone)

    assert set(await asyncio.gather(*map(vanish, LINES))) <= {"the line went dead", "caller hung up"}
