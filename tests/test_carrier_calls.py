"""Placing calls and transferring them, on each carrier, with requests that reach either of two nodes."""

import asyncio
import itertools
import json
import re
from functools import partial
from types import SimpleNamespace

import aiohttp
import pytest

from carrier import CREDENTIALS, DIALECTS, PLIVO, TOKEN, TWILIO, Call, connect, phone
from carrier_api import ACCOUNTS, REFUSED, CarrierApi
from nginx import nginx
from on_record import call_on_record
from ringfence import RingfenceError
from ringfence_voice import call_outcome, place_call
from support import ROOT, Server, free_port, ringfence, until

pytestmark = pytest.mark.slow
KEY = "a-key-of-sixteen-characters"
AGENTS = [f"{ROOT}/tests/agents/receptionist.py:agent", f"+15550188={ROOT}/tests/agents/receptionist.py:pharmacy"]
NUMBERS = (f"+1555{number:04}" for number in itertools.count(1000))
each_carrier = pytest.mark.parametrize("dialect", DIALECTS, ids=lambda each: each.name)


@pytest.fixture(scope="module")
def nodes(tmp_path_factory):
    """The second has room for one call."""
    one, two = (tmp_path_factory.mktemp("node") for _ in range(2))
    environment = CREDENTIALS | ACCOUNTS | {"RINGFENCE_API_KEY": KEY, "agent": AGENTS}
    with CarrierApi() as api:
        options = (
            *api.options,
            "--allow-dial=+1555,+4420",
            "--caller-id=+15550199",
            f"--store={one}/store.db",
        )
        with (
            Server(one, *options, **environment) as first,
            Server(two, *options, f"--public-url={first.url}", "--max-calls=1", **environment) as second,
        ):
            yield SimpleNamespace(first=first, second=second, api=api)
            assert "Traceback" not in first.log + second.log


@pytest.fixture
async def http():
    async with aiohttp.ClientSession() as session:
        yield session


async def place(nodes, http, dialect, node=None, **options):
    """The id, what the carrier was asked, and its side of the call."""
    number, url = next(NUMBERS), (node or nodes.first).url
    placed = await asyncio.to_thread(place_call, number, via=dialect.name, server=url, api_key=KEY, **options)
    asked = nodes.api.request_for(number)
    named = {"CallSid": asked.sid} if dialect is TWILIO else {}
    return placed, asked, Call(http, dialect, To=number, Direction="outbound-api", **named)


async def outcome_of(node, call_id, wait=True):
    return await asyncio.to_thread(call_outcome, call_id, wait=wait, server=node.url, api_key=KEY)


async def known_by(node, call_id):
    return (await until(lambda: re.search(f"{call_id} knows: (.*)\n", node.log)))[1]


async def until_free(node, http):
    """Until it takes a call, which is then ended."""
    async with asyncio.timeout(30):
        while (xml := await (call := Call(http, TWILIO)).post(node.webhook, node)).find("Reject") is not None:
            await asyncio.sleep(0.1)
    async with call.connect(xml, node):
        await until(lambda: f"{call.id}: started" in node.log)
    await until(lambda: f"{call.id}: ended" in node.log)


@pytest.fixture
async def small(nodes, http):
    nodes.second.webhook = f"{nodes.first.url}/twilio/voice"
    await until_free(nodes.second, http)
    return nodes.second


@each_carrier
async def test_state_goes_in_and_the_outcome_comes_out_on_any_node(nodes, small, http, dialect):
    placed, asked, call = await place(nodes, http, dialect, state={"name": "Ana"})
    assert (placed.outcome, (await outcome_of(small, placed, wait=False)).outcome) == (None, None)
    assert (asked.caller, "Ana" in json.dumps(asked.body), placed == asked.sid) == (
        "+15550199",
        False,
        dialect is TWILIO,
    )
    async with call.connect(await call.post(asked.answer_url, CallStatus="in-progress"), small) as stream:
        await stream.press("1#")
        assert (await outcome_of(nodes.first, placed)).outcome == "answered"
        assert await known_by(small, placed) == f"Ana; {asked.to}; None; 1"
    await call.post(asked.status_url, CallStatus="completed")
    assert (await outcome_of(small, placed)).outcome == "answered"
    assert (await call.post(asked.answer_url))[0].tag == "Hangup"


async def test_another_agent_calls_from_its_own_number_and_keeps_the_record(nodes, http):
    for name, is_answered in (("pharmacy", True), ("+15550188", False)):
        placed, asked, call = await place(nodes, http, PLIVO, agent=name)
        if is_answered:
            async with call.connect(await call.post(asked.answer_url)):
                await until(lambda placed=placed: f"{placed}: started" in nodes.first.log)
        await call.post(asked.status_url, CallStatus="completed" if is_answered else "busy")
        record = await call_on_record(nodes.first, placed, ended=True, key=KEY)
        assert (asked.caller, record["agent"]) == ("+15550188", "pharmacy")


@each_carrier
async def test_a_call_that_nobody_takes_is_reported_and_on_record(nodes, http, dialect):
    statuses = {"busy": "busy", "no-answer": "no_answer", "failed": "failed", "completed": "failed"}
    for status, outcome in (statuses | {"timeout" if dialect is PLIVO else "canceled": "no_answer"}).items():
        placed, asked, call = await place(nodes, http, dialect)
        for each in ("ringing", status, "busy"):  # only the first that ends it counts
            await call.post(asked.status_url, nodes.second, CallStatus=each)
        found = await outcome_of(nodes.first, placed)
        assert (found.outcome, found.via, dialect.name.title() in found.cause) == (outcome, dialect.name, True)
        record = await call_on_record(nodes.first, placed, ended=True, key=KEY)
        assert (record["outcome"], record["direction"], record["called"]) == (outcome, "outbound", asked.to)
    ask = partial(asyncio.to_thread, place_call, REFUSED, via=dialect.name, server=nodes.first.url, api_key=KEY)
    with pytest.raises(RingfenceError, match="Invalid number"):
        await ask()
    refused = await ask(wait=True)
    assert (refused.outcome, "Invalid number" in refused.cause) == ("failed", True)


async def test_we_ask_each_carrier_as_its_own_sdk_would(nodes, http, monkeypatch):
    import plivo
    import telnyx
    import twilio.rest
    from telnyx._utils import transform
    from telnyx.types.texml.accounts.call_calls_params import BodyWithURL

    def by_twilio(ours):
        (client := twilio.rest.Client("AC1", TOKEN)).api.base_url = nodes.api.url
        client.calls.create(ours.to, ours.caller, url=ours.answer_url, status_callback=ours.status_url, timeout=20)

    def by_telnyx(ours):
        body = {"to": ours.to, "from_": ours.caller, "url": ours.answer_url, "status_callback": ours.status_url}
        body |= {"url_method": "POST", "status_callback_method": "POST", "status_callback_event": "completed"}
        body = transform(body | {"application_sid": "12", "timeout": 20}, BodyWithURL)  # `calls` leaves names as given
        with telnyx.Telnyx(api_key="KEY1", base_url=f"{nodes.api.url}/v2") as client:
            client.texml.accounts.calls.calls("a-1", body=body)

    def by_plivo(ours):
        for name in [name for name in vars(plivo.rest.client) if "BASE_URI" in name]:
            monkeypatch.setattr(plivo.rest.client, name, f"{nodes.api.url}/v1/Account")
        client = plivo.RestClient(ACCOUNTS["PLIVO_AUTH_ID"], TOKEN)
        client.calls.create(ours.caller, ours.to, ours.answer_url, hangup_url=ours.status_url, ring_timeout=20)

    for dialect, by_sdk in zip(DIALECTS, (by_twilio, by_telnyx, by_plivo), strict=True):
        _, ours, call = await place(nodes, http, dialect, ring_for=20)
        await asyncio.to_thread(by_sdk, ours)
        theirs = nodes.api.requests[-1]
        assert theirs is not ours and (ours.path, ours.login) == (theirs.path, theirs.login)
        assert ours.body.items() <= theirs.body.items() if dialect is PLIVO else ours.body == theirs.body
        await call.post(ours.status_url, CallStatus="busy")


async def test_what_may_not_be_dialled_reaches_no_carrier(nodes, http):
    before = len(nodes.api.requests)
    for number, options, cause in [
        ("+15550123", {"api_key": "wrong"}, "HTTP 401"),
        *[("+19005550123", {"via": each.name}, "--allow-dial") for each in DIALECTS],
        ("+1555&To=+1900", {}, "E.164"),
        ("+15550123<+19005550123", {"via": "plivo"}, "E.164"),
        ("+15550123", {"via": "sip"}, "--sip-server"),
        ("+15550123", {"via": "acme"}, "twilio or telnyx or plivo"),
        ("+15550123", {"agent": "nobody"}, "one of desk"),
        ("+15550123", {"ring_for": 1}, "ring_for"),
        ("+15550123", {"state": {"when": object()}}, "only JSON"),
    ]:
        with pytest.raises(RingfenceError, match=cause):
            options = {"server": nodes.first.url, "api_key": KEY, "via": "twilio"} | options
            await asyncio.to_thread(place_call, number, **options)
    for state in ([], {"long": "x" * 40_000}):
        body, key = {"to": "+15550123", "via": "twilio", "state": state}, {"Authorization": f"Bearer {KEY}"}
        assert (await http.post(f"{nodes.first.url}/calls", json=body, headers=key)).status == 400
    assert len(nodes.api.requests) == before
    assert (await http.get(f"{nodes.first.url}/outcomes/x")).status == 401
    with pytest.raises(RingfenceError, match="No call with that id"):
        await outcome_of(nodes.first, "x")


async def test_a_program_that_names_no_carrier_still_calls_by_twilio_and_gets_its_id(nodes, http):
    placed = await asyncio.to_thread(place_call, number := next(NUMBERS), server=nodes.first.url, api_key=KEY)
    asked = nodes.api.request_for(number)
    assert (placed.via, json.dumps(placed), f"{placed}") == ("twilio", f'"{asked.sid}"', asked.sid)
    await Call(http, TWILIO, CallSid=asked.sid).post(asked.status_url, CallStatus="busy")


async def test_the_command_waits_for_the_outcome(nodes, http):
    def dial(*more):
        options = ("--via", "plivo", "--server", nodes.first.url, *more)
        return asyncio.to_thread(ringfence, "dial", number, *options, RINGFENCE_API_KEY=KEY)

    number = next(NUMBERS)
    dialling = asyncio.create_task(dial("--wait", "--json", "--state", '{"name": "Ana"}'))
    asked = await until(lambda: nodes.api.request_for(number))
    await Call(http, PLIVO).post(asked.status_url, CallStatus="busy")
    done = await dialling
    assert (done.returncode, json.loads(done.stdout)["outcome"]) == (3, "busy")
    assert "--state takes a JSON object" in (await dial("--state", "name=Ana")).stderr


async def test_a_ringing_call_keeps_its_room_and_a_full_node_lets_a_proxy_try_another(nodes, small, http):
    placed, asked, call = await place(nodes, http, TWILIO, small)
    with pytest.raises(RingfenceError, match="HTTP 503"):
        await place(nodes, http, TWILIO, small)
    form = TWILIO.new_form()
    for header, status in (({}, 200), ({"Ringfence-Will-Retry": "1"}, 503)):
        response = await http.post(
            f"{small.url}/twilio/voice", data=form, headers=TWILIO.sign(small.webhook, form) | header
        )
        assert (response.status, "<Reject" in await response.text()) == (status, status == 200)
    async with call.connect(await call.post(asked.answer_url, small), small):
        await until(lambda: f"{placed}: started" in small.log)
    await until_free(small, http)
    _, asked, call = await place(nodes, http, TWILIO, small)
    await call.post(asked.status_url, CallStatus="busy")
    await until_free(small, http)


async def test_plivos_report_of_a_hang_up_is_no_new_call(nodes, small, http):
    webhook = f"{nodes.first.url}/plivo/voice"
    assert len(await Call(http, PLIVO).post(webhook, small, Event="Hangup", CallStatus="completed")) == 0
    call = Call(http, PLIVO)
    async with call.connect(await call.post(webhook, small, CallStatus="ringing"), small) as stream:
        await stream.press("9#")
        assert await until(lambda: stream.keys) == "42#"


async def test_a_streams_token_is_for_the_agent_whose_webhook_gave_it(nodes, http):
    call = Call(http, TWILIO)
    url, token = TWILIO.target(await call.post(f"{nodes.first.url}/agents/desk/twilio/voice"))
    async with connect(http, url.replace("/desk/", "/pharmacy/"), call.id, token) as stream:
        await until(lambda: stream.closed_at)
    assert ("another agent's" in nodes.first.log, f"{call.id}: started" in nodes.first.log) == (True, False)


async def transferred(call, stream, number="15550123"):
    await stream.press(f"{number}#")
    await until(lambda: stream.closed_at)
    return (await call.after()).find("Dial")


@each_carrier
async def test_a_transfer_that_fails_comes_back_here_and_then_to_a_full_node(nodes, small, http, dialect):
    call, webhook = Call(http, dialect), f"{nodes.first.url}/{dialect.name}/voice"
    call_id, bystander = call.id.replace(":", "_"), Call(http, TWILIO)
    async with call.connect(await call.post(webhook)) as stream:
        dial = await transferred(call, stream)
    assert (dial.find("Number").text, dial.get("callerId")) == ("+15550123", "+15550100")
    async with call.connect(await call.end_dial(dial, "busy", small)) as stream:
        await until(lambda: stream.marks)
        dial = await transferred(call, stream, "442079460000")
    assert (nodes.first.log.count(f"{call_id}: started"), f"{call_id}: ended" in nodes.first.log) == (1, False)
    async with bystander.connect(await bystander.post(small.webhook, small), small):
        await until(lambda: f"{bystander.id}: started" in small.log)
        async with call.connect(await call.end_dial(dial, "no-answer"), small) as stream:
            await until(lambda: stream.marks and f"{call_id}: ended (moved" in nodes.first.log)
            await stream.press("1#")
            assert await known_by(small, call_id) == "stranger; +15550100; no_answer; 15550123 442079460000 1"
    assert (await call.end_dial(dial, "no-answer"))[0].tag == "Hangup"
    record = await call_on_record(nodes.first, call_id, ended=True, key=KEY)
    assert (record["reason"], record.get("transferred_to")) == ("moved after a failed transfer", None)


@each_carrier
async def test_a_transfer_counts_only_once_it_is_answered(nodes, dialect):
    async def ends_as(finish, **form):
        async with phone(nodes.first, dialect=dialect, **form) as stream:
            dial = await transferred(call := stream.call, stream)
            assert f"{call.id.replace(':', '_')}: ended" not in nodes.first.log
            xml = await finish(call, dial)
            record = await call_on_record(nodes.first, call.id.replace(":", "_"), ended=True, key=KEY)
            return dial.get("callerId"), [each.tag for each in xml], record["reason"]

    assert await asyncio.gather(
        ends_as(lambda call, dial: call.pick_up(dial, nodes.second), From="Anonymous", To="+15550177"),
        ends_as(lambda call, dial: call.end_dial(dial, "completed"), From="sip:a@b", To="sip:c@d"),
        ends_as(lambda call, dial: call.end_dial(dial, "no-answer", CallStatus="completed")),
    ) == [
        ("+15550177", [], "transferred"),
        ("+15550199", ["Hangup"], "transferred"),
        ("+15550100", ["Hangup"], "caller hung up"),
    ]


async def test_a_model_cannot_transfer_past_the_allow_list(nodes):
    async with phone(nodes.first) as stream:
        await stream.press("19005550123#")
        await until(lambda: "not in --allow-dial" in nodes.first.log)
        await stream.press("1#")
        await until(lambda: stream.closed_at)
        assert (await stream.call.after())[0].tag == "Hangup"


@pytest.mark.peers
@pytest.mark.parametrize(("other", "answer"), [("first", "Connect"), ("second", "Reject")])
async def test_nginx_passes_over_a_full_node_and_gives_a_busy_signal_if_all_are(
    nodes, small, http, tmp_path, other, answer
):
    proxy = SimpleNamespace(url=f"http://127.0.0.1:{(port := free_port())}")
    async with nginx(tmp_path, port, [small.port, getattr(nodes, other).port]):
        _, asked, ringing = await place(nodes, http, TWILIO, small)
        answers = [await Call(http, TWILIO).post(small.webhook, proxy) for _ in range(4)]
        await ringing.post(asked.status_url, proxy, CallStatus="busy")
    assert [xml[0].tag for xml in answers] == [answer] * 4
