import asyncio

import aiohttp
import pytest
from hypothesis import given
from hypothesis import strategies as st

from browser_peer import SDP, Client, browse
from carrier import CREDENTIALS, DIALECTS, phone, post
from phones import EVERY_LINE, by_audiosocket
from ringfence_voice.server import capacity
from ringfence_voice.server.admission import Admission
from ringfence_voice.server.load_table import LoadTable
from ringfence_voice.server.settings import ServerSettings
from ringfence_voice.transports.carriers.transport import Carrier
from ringfence_voice.transports.carriers.twilio import Twilio
from ringfence_voice.transports.protocol import Busy
from ringfence_voice.transports.sip.transport import Sip
from ringfence_voice.transports.webrtc.transport import WebRtc
from sip_peer import sip_phone
from support import Server, until

TWILIO, SIP, WEBRTC = Carrier(Twilio("token")), Sip(ServerSettings()), WebRtc(ServerSettings())


@pytest.fixture
def one_core(monkeypatch):
    monkeypatch.setattr(capacity, "processor_share", lambda: 1)
    return capacity.Capacity(object(), object(), processes=1)


@pytest.mark.parametrize(
    ("busy", "lag", "load", "unsettled", "calls"),
    [
        (0, 0, 0, 0, 16),
        (0.6, 0, 16, 9, 16),
        (0.2, 0, 16, 0, 27),
        (0, 0, 30, 0, 32),
        (0.97, 0, 9, 0, 9),
        (0.3, 0.08, 1, 0, 4),
    ],
)
def test_capacity_follows_what_calls_cost(one_core, busy, lag, load, unsettled, calls):
    for tick in range(200):
        one_core.tick(now := tick * (capacity.TICK_S + lag), now * busy)
    assert round(one_core.calls(load, unsettled)) == calls


@given(st.lists(st.tuples(st.sampled_from(["reserve", "stream", "direct", "end"]), st.integers(0, 1)), max_size=40))
def test_server_processes_never_exceed_the_limit_together_and_keep_every_reservation(script):
    settings, (first, second) = ServerSettings(max_calls=3), (LoadTable(2, 0), LoadTable(2, 1))
    second._memory = first._memory
    processes = [Admission(settings, capacity.Capacity(None, None, 2), load_table) for load_table in (first, second)]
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


def test_by_default_a_burst_is_cut_to_what_a_core_serves_and_a_remote_browser_to_ten(one_core):
    def admitted(*who):
        admission = Admission(ServerSettings(), one_core, LoadTable())
        with pytest.raises(Busy) as busy:
            while admission.take(*who):
                pass
        return len(admission.slots), busy.value.reason

    assert [admitted(SIP, "192.0.2.1"), admitted(WEBRTC, "127.0.0.1")] == [(16, "full"), (12, "full")]
    assert admitted(WEBRTC, "192.0.2.1") == (10, "address")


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
