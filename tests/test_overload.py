import asyncio
import os
import re
from types import SimpleNamespace

import aiohttp
import pytest
from hypothesis import given
from hypothesis import strategies as st

from browser_peer import SDP, Client, browse
from carrier import CREDENTIALS, DIALECTS, phone, post
from phones import EVERY_LINE, by_audiosocket
from ringfence_voice.server import admission as admitting
from ringfence_voice.server.admission import Admission
from ringfence_voice.server.capacity import TICK_S, Capacity
from ringfence_voice.server.cpu_meter import Usage
from ringfence_voice.server.load_table import LoadTable, Row
from ringfence_voice.server.settings import ServerSettings
from ringfence_voice.transports.carriers.transport import Carrier
from ringfence_voice.transports.carriers.twilio import Twilio
from ringfence_voice.transports.protocol import Busy
from ringfence_voice.transports.sip.transport import Sip
from ringfence_voice.transports.webrtc.transport import WebRtc
from sip_peer import sip_phone
from support import Server, until

pytestmark = pytest.mark.slow
TWILIO, SIP, WEBRTC = Carrier(Twilio("token")), Sip(ServerSettings()), WebRtc(ServerSettings())


def measured(cost=0.025, cores=1, available=1, processes=1):
    capacity = Capacity(cost, cores, processes)
    capacity.observe(Usage(0, available), 0, 1)
    return capacity


@pytest.mark.parametrize(
    ("used", "available", "lag", "load", "calls"),
    [
        pytest.param(0, 1, 0, 0, 30.5, id="idle"),
        pytest.param(0, 0.5, 0, 0, 13.5, id="half the core is taken"),
        pytest.param(0, 0.05, 0, 0, 7, id="nearly all is taken"),
        pytest.param(0.06, 1, 0, 1, 29, id="a lone call's overheads count little"),
        pytest.param(0.8, 1, 0, 20, 18, id="dear calls"),
        pytest.param(0.6, 1, 0, 3, 3, id="a few very dear calls"),
        pytest.param(0.4, 1, 0, 25, 48, id="cheap calls"),
        pytest.param(0.02, 1, 0, 25, 64.5, id="silent calls"),
        pytest.param(0.25, 1, 0.08, 10, 10, id="a late event loop"),
    ],
)
def test_capacity_follows_what_calls_cost_and_what_is_left(used, available, lag, load, calls):
    capacity = measured()
    for step in range(200):
        capacity.tick(step * (TICK_S + lag))
        capacity.observe(Usage(used, available), load, 1)
    assert capacity.calls(load) == pytest.approx(calls, abs=0.5)


@given(st.lists(st.tuples(st.sampled_from(["reserve", "stream", "direct", "end"]), st.integers(0, 1)), max_size=40))
def test_server_processes_never_exceed_the_limit_together_and_keep_every_reservation(script):
    settings, (first, second) = ServerSettings(max_calls=3), (LoadTable(2, 0), LoadTable(2, 1))
    second._memory = first._memory
    processes = [Admission(settings, measured(processes=2), load_table) for load_table in (first, second)]
    reserved, slots = [], []
    for number, (step, index) in enumerate(script):
        try:
            if step == "reserve":
                processes[index].reserve(TWILIO, str(number))
                reserved.append(str(number))
            elif step == "direct":
                slots.append(processes[index].take(SIP))
        except Busy:
            assert len(reserved) + len(slots) == 3
        if step == "stream" and reserved:
            slots.append(processes[index].take(TWILIO, reservation=reserved.pop()))
        if step == "end" and slots:
            slots.pop().release()
        assert len(reserved) + len(slots) <= 3


def test_an_address_is_counted_across_server_processes_but_not_in_a_dead_one():
    settings, tables = ServerSettings(max_calls=9, max_calls_per_address=2), (LoadTable(2, 0), LoadTable(2, 1))
    tables[1]._memory = tables[0]._memory
    first, second = (Admission(settings, measured(processes=2), table) for table in tables)
    slots = [
        first.take(SIP),
        first.take(SIP, "+15550100"),
        second.take(SIP, "+15550100"),
        second.take(SIP, "+15550101"),
    ]
    assert [fill(each, SIP, "+15550100") for each in (first, second)] == [(2, "address")] * 2
    with pytest.raises(Busy):
        first.reserve(TWILIO, "CA1", "+15550100")
    slots[1].release()
    assert fill(second, SIP, "+15550100") == (3, "address")
    tables[0].post(Row(), 1)  # as the supervisor does
    assert fill(first, SIP, "+15550100") == (3, "address")


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1000.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(admitting, "time", clock)
    return clock


def fill(admission, *who):
    with pytest.raises(Busy) as busy:
        while admission.take(*who):
            pass
    return len(admission.slots), busy.value.reason


def test_by_default_a_burst_is_cut_to_what_a_core_serves_and_a_remote_browser_to_ten(clock):
    def admitted(*who, cost=0.025):
        return fill(Admission(ServerSettings(), measured(cost), LoadTable()), *who)

    assert [admitted(SIP, "192.0.2.1"), admitted(WEBRTC, "127.0.0.1")] == [(22, "full"), (17, "full")]
    assert admitted(WEBRTC, "192.0.2.1") == (10, "address")
    assert admitted(WEBRTC, "127.0.0.1", cost=2) == (1, "full")


def test_webhooks_count_as_arrivals_and_callers_who_come_later_fill_the_rest(clock):
    admission, reserved = Admission(ServerSettings(), measured(), LoadTable()), []
    with pytest.raises(Busy):
        while True:
            admission.reserve(TWILIO, name := str(len(reserved)))
            reserved.append(name)
    assert len([admission.take(TWILIO, reservation=each) for each in reserved]) == 22
    for _ in range(3):
        clock.now += 3
        fill(admission, SIP)
    assert len(admission.slots) == 30


async def test_a_server_measures_itself_and_its_children(tmp_path):
    with Server(tmp_path, "--log-level", "debug", RINGFENCE_MAX_CALLS="", **CREDENTIALS) as server:
        assert re.search(r"about \d+ at once", server.banner)
        async with phone(server) as call:
            await call.say("question")
            await until(lambda: "answered in" in server.log)
            found = r"([\d.]+) calls use ([\d.]+) of ([\d.]+) cores, at ([\d.]+) each"
            await until(lambda: any(float(each[0]) for each in re.findall(found, server.log)[1:]))
    load, used, available, cost = (max(map(float, each)) for each in zip(*re.findall(found, server.log), strict=True))
    assert (load <= 1, used > 0, 0 < available <= os.cpu_count(), 0.002 < cost < 1) == (True, True, True, True)
    assert "Traceback" not in server.log


async def test_each_protocol_refuses_in_its_own_way(tmp_path):
    async def offer():
        async with http.post("/webrtc", data=await (client := Client()).offer(), headers=SDP) as response:
            await client.close()
            return response.status, response.headers.get("Retry-After")

    async def webhook(dialect, **form):
        url = f"{server.url}/{dialect.name}/voice"
        (verb,) = await post(carriers, url, dialect.new_form() | form, dialect=dialect)
        return verb.tag, verb.get("reason")

    with Server(tmp_path, *EVERY_LINE, "--max-calls", "3", "--max-calls-per-address", "1", **CREDENTIALS) as server:
        async with (
            aiohttp.ClientSession(server.url) as http,
            aiohttp.ClientSession() as carriers,
            sip_phone(server.ports["SIP"]) as peer,
            browse(server.url),
            phone(server),
        ):
            await until(lambda: server.log.count(": started") == 2)
            assert (await offer(), (await peer.call()).code) == ((429, "5"), 486)
            async with phone(server, From="+15550101"):
                await until(lambda: server.log.count(": started") == 3)
                peer.caller = "<sip:+15550102@127.0.0.1>"
                verbs = [await webhook(dialect, From="+15550102") for dialect in DIALECTS]
                assert verbs == [("Reject", "busy"), ("Reject", "busy"), ("Hangup", "busy")]
                assert ((await peer.call()).code, (await http.post("/audiosocket/calls")).status) == (503, 503)
                async with by_audiosocket(server, "0" * 31 + "1") as refused:
                    await until(lambda: refused.closed)
            await until(lambda: ": ended" in server.log)
            await asyncio.sleep(0.1)
            assert (await peer.call()).code == 200
            assert (
                'ringfence_refusals_total{reason="full",transport="sip"} 1.0'
                in await (await http.get("/metrics")).text()
            )
