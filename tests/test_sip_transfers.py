"""Transfers on SIP, with one scripted peer as the trunk and others as the callers."""

import asyncio
import contextlib
import itertools
import time
from pathlib import Path

import pytest

from key_tones import keyed
from phones import RATE, SipPhone
from sip_peer import sip_phone
from support import Server, likeness, pcm_of, until

AGENT = f"{Path(__file__).parent}/agents/switchboard.py:agent"


class Office:
    def __init__(self, server, trunk, notes):
        self.server, self.trunk, self.notes, self.numbers = server, trunk, notes, itertools.count(10)

    @contextlib.asynccontextmanager
    async def call(self, keys, host="127.0.0.1", refer=202, outcome="200 OK"):
        async with sip_phone(self.server.ports["SIP"]) as peer:
            peer.number_dialled = f"+155502{(digits := next(self.numbers))}"
            peer.caller, peer.note = f"<sip:+155501{digits}@{host}>", self.notes / f"+155501{digits}"
            peer.answers["REFER"], peer.transfer_outcome = refer, outcome
            assert (await peer.call()).code == 200
            async with SipPhone(peer).running() as phone:
                await phone.press(keys)
                yield phone

    async def rung_for(self, phone):
        invites = await until(
            lambda: [i for i in self.trunk.received("INVITE") if phone.peer.number_dialled in i.start]
        )
        return invites[0]

    @contextlib.asynccontextmanager
    async def pick_up(self, invite):
        """Their 200 names a Contact of their own, so the rest of the call comes to them."""
        async with sip_phone(self.server.ports["SIP"]) as peer:
            peer.call_id, peer.caller, peer.to = invite["call-id"], invite["to"], invite["from"]
            peer.aim(invite.body)
            peer.codec = 8
            peer.respond(invite, 200, body=peer.sdp("8"))
            async with SipPhone(peer).running() as person:
                yield person

    async def failure_of(self, phone):
        """Keys count for nothing until the agent is back."""
        async with asyncio.timeout(60):
            while not phone.peer.note.exists():
                await phone.press("9#")
                await asyncio.sleep(0.5)
        assert not phone.closed
        return await until(phone.peer.note.read_text)


@pytest.fixture
async def office(tmp_path):
    async with sip_phone(1) as trunk:
        trunk.answers["INVITE"] = None
        options = ("--sip-port", "0", "--sip-server", trunk.address, "--allow-dial", "+1555")
        with Server(tmp_path, *options, agent=AGENT, NOTES=str(tmp_path)) as server:
            yield Office(server, trunk, tmp_path)
            assert "Traceback" not in server.log


async def check_joined(caller, person):
    async def is_heard(speaker, hearer):
        async with asyncio.timeout(60):
            while not (hearer.audio and likeness(bytes(hearer.audio), said, RATE) > 0.8):
                hearer.audio.clear()
                await asyncio.sleep(speaker.speak(said) - time.monotonic() + 0.5)

    said = pcm_of("question", RATE)
    await is_heard(caller, person)
    await is_heard(person, caller)
    await caller.press("9#")
    await until(lambda: any(packet[1] & 0x7F == 96 for packet in person.peer.packets))
    assert not caller.peer.note.exists()  # the agent has left


def referred_to(phone):
    return list(dict.fromkeys(each["refer-to"] for each in phone.peer.received("REFER")))


@pytest.mark.slow
async def test_each_way_that_a_transfer_goes(office):
    async def twilio_is_given_a_tel_uri():
        async with office.call("1#", host="shop.pstn.twilio.com") as phone:
            await until(lambda: phone.closed)
            assert referred_to(phone) == [f"<tel:{phone.peer.number_dialled}>"]

    async def the_number_is_busy():
        async with office.call("1#", outcome="486 Busy Here") as phone:
            await until(lambda: referred_to(phone))
            assert (await office.failure_of(phone), len(referred_to(phone))) == ("busy", 1)

    async def it_is_bridged(refer, outcome, forms):
        async with office.call("1#", refer=refer, outcome=outcome) as phone:
            invite, number = await office.rung_for(phone), phone.peer.number_dialled
            assert referred_to(phone) == [f"<sip:{number}@{office.trunk.address}>", f"<tel:{number}>"][:forms]
            assert invite["from"].startswith("<sip:+15550199@")
            async with office.pick_up(invite) as person:
                await check_joined(phone, person)
                await phone.hang_up()
                await until(lambda: person.closed)

    async def a_warm_one_is_accepted():
        async with office.call("2#") as phone, office.pick_up(await office.rung_for(phone)) as person:
            await until(lambda: person.sound_at)
            ended = office.server.log.count("ended (transferred)")
            await person.press("5")
            person.speak(keyed("1", RATE))  # as a tone; baresip's test sends it as an event
            await until(lambda: office.server.log.count("ended (transferred)") > ended)
            await check_joined(phone, person)
            await person.hang_up()
            await until(lambda: phone.closed)
            assert not referred_to(phone)

    async def a_warm_one_is_declined(hangs_up):
        async with office.call("2#") as phone, office.pick_up(await office.rung_for(phone)) as person:
            await until(lambda: person.sound_at)
            await person.press("5")
            await (person.hang_up() if hangs_up else until(lambda: person.closed, 60))
            assert await office.failure_of(phone) == "declined"

    async def a_warm_one_is_refused(code, failure):
        async with office.call("2#") as phone:
            office.trunk.respond(await office.rung_for(phone), code)
            assert await office.failure_of(phone) == failure

    async def the_caller_leaves_as_the_person_picks_up():
        async with office.call("2#") as phone:
            office.trunk.respond(invite := await office.rung_for(phone), 180)
            await phone.hang_up()
            await until(lambda: any(each["via"] == invite["via"] for each in office.trunk.received("CANCEL")))
            async with office.pick_up(invite) as person:
                await until(lambda: person.closed)
                assert not person.sound_at

    async with asyncio.TaskGroup() as group:
        for scenario in (
            twilio_is_given_a_tel_uri(),
            the_number_is_busy(),
            it_is_bridged(405, "", 1),
            it_is_bridged(202, "403 Forbidden", 2),
            a_warm_one_is_declined(hangs_up=True),
            a_warm_one_is_declined(hangs_up=False),
            a_warm_one_is_refused(486, "busy"),
            a_warm_one_is_refused(480, "no_answer"),
            a_warm_one_is_refused(404, "failed"),
            the_caller_leaves_as_the_person_picks_up(),
            a_warm_one_is_accepted(),
        ):
            group.create_task(scenario)
    await until(lambda: len(office.server.process.net_connections("udp")) == 1)
