"""The record of calls: what is kept, how it is found, and how it is deleted."""

import asyncio
import json
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import httpx2
import pytest
from alembic import command
from sqlalchemy import MetaData, NullPool, create_engine

from carrier import phone
from ringfence import TextMessage
from ringfence.api.call import Input
from ringfence.api.party import Party
from ringfence.runtime.text import conversation
from ringfence.store import Store, migrations
from ringfence.store.call_reader import CallFilter
from simulated_record import everything_in
from store_lock import locked
from support import ROOT, ringfence, take_turn, until

SAMPLES = ROOT / "tests/stores"
LINE = """
import json
from ringfence.guards import redact_card_numbers
def guard(user, messages, channel):
    text = text_of(messages)
    if "crash" in text: raise ValueError(text)
    if "forbidden" in text:
        current_call().say(f"Checking {text}")
        return Block(f"You said {text}", {"quoted": text})
    return Proceed()
def check_pin(digits): return f"Your PIN is {digits}."
def look_up() -> str: return "on its way"
def model(conversation):
    last = conversation[-1]
    if last["content"] == "pin": current_call().private_entry(check_pin, digits=4)
    if last["content"] == "human": current_call().transfer("+15550199")
    return ToolCall("look_up") if last["content"] == "order" else "Noted."
def ended(call, reason):
    Data.create("transcripts", {"all": call.transcript}, shared=True)
    if "retract" in str(call.transcript): call.withdraw("7319", "[gone]", turns=5)
agent = Agent(
    model=model, tools=[look_up], greeting="Hello. Go on.", on_call_start=lambda call: 1 / 0, on_call_end=ended,
    pre_processors=[PreProcessor(name="guard", execute=guard), redact_card_numbers()],
)
"""
PLAIN = "agent = Agent(model=lambda _: 'Noted.')"


def listed(store, **wanted):
    store.flush()
    return store.open().call_reader.find(CallFilter(**wanted), 50)


def test_a_call_is_kept_as_it_went_with_only_the_words_that_passed(dictate, ringfence_store):
    call = dictate(LINE, caller="+15550100")
    for text in ("order", "forbidden marzipan", "crash nougat", "my card is 4539 1488", "0343 6467", "pin"):
        call.type(text)
    call.press("8261")
    (live,) = listed(ringfence_store, live=True)
    assert (live["ended_at"], live["caller"], live["direction"]) == (None, "+15550100", "inbound")
    call.type("human")
    call.hang_up()

    assert listed(ringfence_store, live=True) == []
    (whole,) = ringfence_store.open().call_reader.read(live["id"])
    facts = [whole[name] for name in ("reason", "transferred_to", "language", "turn_count", "blocks", "failures")]
    assert facts == ["transferred", "+15550199", "en", 8, 1, 1]
    hooks = [(each["name"], each["verdict"]) for each in whole["timeline"] if each["type"] == "hook"]
    assert hooks == [("on_call_start", "failed"), ("on_call_end", "passed")]
    turns = [each for each in whole["timeline"] if each["type"] == "turn"]
    assert [step["kind"] for step in turns[0]["steps"]][-3:] == ["model", "tool", "model"]
    assert turns[0]["timings"]["wait"] >= turns[0]["steps"][-1]["start"] > 0
    assert (turns[1]["blocked_by"], turns[2]["causes"]) == ("guard", {"failedPreprocessor": "guard"})
    assert "ValueError" in turns[2]["steps"][-1]["error"]
    assert [each["content"] for each in whole["transcript"]][:3] == ["Hello. Go on.", "order", "Noted."]
    (seen,) = ringfence_store.open().entries.find("transcripts", {}, None, 1, 9)
    assert seen["data"]["all"] == whole["transcript"]
    words = json.dumps([whole["transcript"], [(each.get("user"), each.get("assistant")) for each in whole["timeline"]]])
    assert [each for each in ("4539", "1488", "0343", "8261") if each in words] == []
    assert [
        each for each in ("marzipan", "nougat", "4539 1488", "PIN is") if each in everything_in(ringfence_store)
    ] == []


SLOW = """
def pay() -> str: open(__file__ + ".began", "w").close(); time.sleep(0.2)
agent = Agent(model=lambda _: ToolCall("pay"), tools=[pay], on_call_start=lambda call: time.sleep(0.2))
"""


@pytest.mark.parametrize("during", ["on_call_start", "pay"])
async def test_what_is_running_when_the_caller_hangs_up_is_on_record(open_session, tmp_path, during):
    session = await open_session(SLOW)
    waiting = asyncio.create_task(session.open())
    await asyncio.sleep(0)
    if during == "pay":
        await waiting
        turn = session.begin([TextMessage("pay")], Input("typed", "pay"))
        waiting = asyncio.create_task(session.answer(turn))
        await until((tmp_path / "app.py.began").exists)
    waiting.cancel()
    await session.close("caller hung up")
    store = session.runtime.store
    (whole,) = store.open().call_reader.read(listed(store)[0]["id"])
    steps = [step for entry in whole["timeline"] for step in entry.get("steps", [entry])]
    assert (during, "passed") in [(step["name"], step["verdict"]) for step in steps]


async def test_what_the_last_hook_withdraws_leaves_the_record(open_session, store_url):
    session = await open_session(LINE, store_url=store_url)
    await take_turn(session, "retract 7319")
    await session.close()
    store = session.runtime.store
    (whole,) = store.open().call_reader.read(listed(store)[0]["id"])
    assert whole["transcript"][0]["content"] == "retract [gone]"


async def test_calls_are_filtered_and_counted(open_session, store_url):
    async def call(id, *texts, **who):
        session = await open_session(LINE, party=Party(id, **who), store_url=store_url)
        for text in texts:
            await take_turn(session, text)
        await session.close("caller hung up")
        return session.runtime

    await call("fine", "hello", caller="+15550100", called="+1555\0" + "0001")
    await call("blocked", "forbidden", "hello", caller="+15550001", called="+15550100", outbound=True)
    runtime = await call("failed", "crash", user_id="u7")
    runtime.record_unanswered(Party("busy", called="+15550100", outbound=True), "busy", time.time(), "sip")
    store = runtime.store

    def ids(**wanted):
        return " ".join(each["id"] for each in listed(store, **wanted))

    assert [ids(), ids(failed=True), ids(blocked=True)] == ["busy failed blocked fine", "failed", "blocked"]
    assert [ids(number="+15550001"), ids(number="+15550100", outcome="answered")] == ["blocked fine"] * 2
    assert [ids(user_id="u7", failed=True), ids(direction="outbound"), ids(number="\0")] == [
        "failed",
        "busy blocked",
        "",
    ]
    second = listed(store, blocked=True)[0]["started_at"]
    assert [ids(until=second), ids(since=second)] == ["fine", "busy failed blocked"]
    counts = store.open().counts.between(time.time() - 3600, time.time(), 86_400)
    assert {(each["measure"], each["name"]): each["count"] for each in counts} == {
        ("calls", "answered"): 3,
        ("calls", "busy"): 1,
        ("turns", "answered"): 2,
        ("turns", "blocked"): 1,
        ("turns", "failed"): 1,
        ("preprocessor blocked", "guard"): 1,
        ("preprocessor failed", "guard"): 1,
    }
    with closing(Store(store_url, "another")) as other:
        assert (listed(other), other.open().call_reader.read("fine")) == ([], [])


async def test_a_call_whose_server_died_is_ended_until_that_server_says_otherwise(open_session, store_url):
    alive, lost = [await open_session(PLAIN, party=Party(id), store_url=store_url) for id in ("alive", "lost")]
    for session in (alive, lost):
        await session.open()
    store = alive.runtime.store
    store.flush()
    store.live_calls.clear()
    calls, lapse = store.open().calls, time.time()
    calls.keep_live([alive.record.key])
    calls.end_abandoned(lapse, posts=True)
    assert [(each["id"], each["reason"]) for each in listed(store, failed=True)] == [("lost", "server died")]
    assert store.open().outbox.claim(60).call_key == lost.record.key
    await lost.close("idle")
    assert [each["reason"] for each in listed(store)] == ["idle", None]


async def test_a_locked_store_does_not_hold_up_a_call(open_session, store_url):
    session = await open_session(PLAIN, store_url=store_url)
    with locked(store_url):
        await session.open()
        assert (await take_turn(session, "hello")).reply == "Noted."
        await session.close()
    assert [each["turn_count"] for each in listed(session.runtime.store)] == [1]


COUNTING = """
def guard(user, messages, channel):
    state = current_call().state
    state["turns"] = state.get("turns", 0) + 1
    state.pop("odd") if "odd" in state else state.update(odd=True)
    return Proceed()
agent = Agent(model=lambda _: str(current_call().state), pre_processors=[PreProcessor(name="guard", execute=guard)])
"""


async def test_a_text_conversation_keeps_its_state_on_any_server(open_runtime, write_agent, store_url):
    servers = [await open_runtime(write_agent(COUNTING), store_url) for _ in range(2)]

    async def say(server, **who):
        async with conversation(servers[server], Party(**who), "web") as session:
            return (await take_turn(session, "hello")).reply

    first, second = "{'turns': 1, 'odd': True}", "{'turns': 2}"
    assert [await say(0, user_id="u7"), await say(1, user_id="u7")] == [first, second]
    assert [await say(0, user_id="u7", thread="t"), await say(0, user_id="u8"), await say(0), await say(0)] == [
        first
    ] * 4
    tables = servers[0].store.open()
    assert (tables.erase_user("u7")["states"], await say(1, user_id="u7")) == (2, first)
    tables.expire(1e-9)
    assert await say(0, user_id="u8") == first
    await asyncio.gather(*(each.closing.wait() for each in servers))


@pytest.mark.parametrize("how", ["erased", "expired"])
async def test_a_deleted_call_takes_its_events_post_and_recording_along(open_session, store_url, tmp_path, how):
    session = await open_session(LINE, party=Party(caller="+15550100"), store_url=store_url)
    files = [tmp_path / name for name in ("call.wav", "call.jsonl", "other.wav")]
    for file in files:
        file.touch()
    session.record.recording = str(tmp_path / "call")
    await session.open()
    await session.close()
    store = session.runtime.store
    store.flush()
    tables = store.open()
    with tables.database.write() as connection:
        tables.outbox.add(connection, {"msg_1": session.record.key})
    tables.expire(1)
    assert all(file.exists() for file in files)
    assert tables.erase_user("+15550100")["calls"] == 1 if how == "erased" else not tables.expire(1e-9)
    tables.expire(None)  # as every server does
    assert [file.exists() for file in files] == [False, False, True]
    assert [each for each in (session.record.key, "5550100", str(tmp_path)) if each in everything_in(store)] == []


def first_format(url, folder):
    """The released sample, with its turn as a call's. For PostgreSQL, it is copied into the tables of revision 0001."""
    source = create_engine(
        f"sqlite:///{shutil.copy(SAMPLES / 'format_0001.db', folder / 'store.db')}", poolclass=NullPool
    )
    with source.begin() as old:
        old.exec_driver_sql("UPDATE turns SET channel = 'voice'")
        if "://" in url:
            with create_engine(url.replace("://", "+psycopg://"), poolclass=NullPool).begin() as new:
                command.upgrade(migrations.configure(new), "0001")
                (tables := MetaData()).reflect(old, only=lambda name, _: name != "alembic_version")
                for table in tables.sorted_tables:
                    if rows := old.execute(table.select()).mappings().all():
                        new.execute(table.insert(), rows)


def test_several_processes_upgrade_the_first_format_at_once(store_url, tmp_path):
    first_format(store_url, tmp_path)
    program = (
        "import sys; from ringfence.store import database, migrations; print(flush=True); input(); "
        "database.Database(sys.argv[1])"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    servers = [subprocess.Popen([sys.executable, "-c", program, store_url], **pipes) for _ in range(2)]
    for server in servers:
        server.stdout.readline()
    for server in servers:
        server.stdin.write(b"\n")
        server.stdin.flush()
    assert [(server.communicate()[0], server.returncode) for server in servers] == [(b"", 0)] * 2
    with closing(Store(store_url, "sample")) as store:
        (old,) = listed(store)
        (whole,) = store.open().call_reader.read(old["id"])
        assert [each["content"] for each in whole["transcript"]] == ["hello", "Hello back."]
        assert (whole["user_id"], whole["timeline"][0]["steps"][0]["version"]) == ("+15550100", "1.0.0")
        counts = store.open().counts.between(old["started_at"], old["started_at"] + 1, 900)
        assert [(each["measure"], each["count"]) for each in counts] == [("calls", 1), ("turns", 1)]


@pytest.mark.parametrize(
    ("verdict", "details"), [("blocked", ["greeter", {}]), ("failed", [None, {"failedPreprocessor": "greeter"}])]
)
def test_a_turn_of_the_first_format_names_the_guard_that_stopped_it(tmp_path, verdict, details):
    first_format(url := str(tmp_path / "store.db"), tmp_path)
    with closing(sqlite3.connect(url)) as old, old:
        old.execute("DELETE FROM steps WHERE kind != 'preprocessor'")
        old.execute("UPDATE steps SET verdict = ?", [verdict])
        old.execute("UPDATE turns SET outcome = ?", [verdict])
    with closing(Store(url, "sample")) as store:
        (call,) = listed(store, **{verdict: True})
        (turn,) = store.open().call_reader.read(call["id"])[0]["timeline"]
        counts = store.open().counts.between(turn["at"], turn["at"] + 1, 900)
    assert [turn["blocked_by"], turn["causes"]] == details
    assert (f"preprocessor {verdict}", "greeter") in [(each["measure"], each["name"]) for each in counts]


def test_the_commands_read_and_erase_the_second_format(tmp_path, write_agent):
    store = shutil.copy(SAMPLES / "format_0002.db", tmp_path)
    (found,) = map(
        json.loads,
        ringfence("calls", "--failed", "--since", "2020-01-01", "--json", "--store", store).stdout.splitlines(),
    )
    assert (found["id"], found["summary"], found["fields"]) == ("sample-call", "Asked after an order.", {"order": 7})
    shown = ringfence("calls", "show", "sample-call", "--store", store).stdout
    for expected in ("agent: Hello.", "caller: order", "tool look_up passed", "guard blocked", "ValueError", "pending"):
        assert expected in shown
    with closing(Store(store, "agent")) as opened:
        assert opened.open().states.read("+15550100", "web", "") == {"basket": [7]}
    (tmp_path / "old.jsonl").write_text('{"at": 0, "type": "call", "version": 1, "caller": "+15550100"}\n')
    (tmp_path / "old.wav").touch()
    erased = ringfence("erase-user", "+15550100", "--agent", write_agent(PLAIN), "--store", store, "--record", tmp_path)
    assert ("calls: 1" in erased.stdout, list(tmp_path.glob("old.*"))) == (True, [])


async def test_the_http_api_gives_the_operator_a_call(server):
    async with httpx2.AsyncClient(base_url=server.url, timeout=30) as client:
        for path in ("calls", "calls/any", "counts"):
            assert (await client.get(f"/record/{path}", headers={"X-Forwarded-For": "192.0.2.1"})).status_code == 401
        for query, status in [("/none", 404), ("?since=soon", 400), ("?limit=0", 422), ("?faild=1", 422)]:
            assert (await client.get(f"/record/calls{query}")).status_code == status
        async with phone(server) as call:
            await call.press("1#")
            await until(lambda: call.audio)
        async with asyncio.timeout(30):
            while not (whole := (await client.get(f"/record/calls/{call.call_id}")).json()).get("ended_at"):
                await asyncio.sleep(0.05)
        assert (whole["transport"], whole["turn_count"], whole["later_parts"]) == ("twilio", 1, [])
        found = await client.get(f"/record/calls?since={whole['started_at']}&number={whole['caller']}&limit=1000")
        assert call.call_id in [each["id"] for each in found.json()]
        counts = (await client.get("/record/counts?every=15m")).json()
        assert {"calls", "turns", "wait"} <= {each["measure"] for each in counts}
