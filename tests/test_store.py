"""Each test runs on SQLite and on PostgreSQL."""

import operator
import shutil
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from uuid import uuid4

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ringfence import Data, StoreConflict, StoreError, User
from ringfence.api.party import Party
from ringfence.api.scope import Scope, inside
from ringfence.store import Store, migrations
from ringfence.store.schema import REVISIONS, metadata
from simulated_record import everything_in
from support import APOLOGY, ROOT, ringfence, take_turn

SAMPLE = ROOT / "tests/stores/format_0001.db"


@contextmanager
def using(url, agent="agent", user=None):
    with closing(Store(url, agent)) as store, inside(Scope(store.ask, user=user)):
        yield store


@pytest.fixture
def store(store_url):
    with using(store_url) as opened:
        yield opened


def test_a_users_data_is_updated_unset_and_saved(store):
    ann = User("+15550100")
    assert (ann.data, User.find("+15550100")) == ({}, None)
    ann.data["draft"] = ["unsaved"]
    ann.update({"name": "Zoë\0", "tier": 1}, tier=2)
    ann.unset("missing", "name")
    assert User.find("+15550100").data == {"tier": 2}
    ann.save()
    del ann.data["tier"]
    ann.data["draft"].append(True)
    ann.save()
    assert (User("+15550100").data, User("+15550101").data) == ({"draft": ["unsaved", True]}, {})


def test_saving_does_not_overwrite_another_calls_change(store):
    User("u").update(count=1, other=1)
    first, second = User("u"), User("u")
    first.data["count"] += 1
    second.data["count"] += 1
    first.save()
    with pytest.raises(StoreConflict, match="count"):
        second.save()
    assert User("u").data == {"count": 2, "other": 1}


def test_collections(store, store_url):
    made = [Data.create("orders", {"n": n, "tags": ["a", n], "to": {"city": "Köln"}, "odd": n % 2}) for n in range(7)]
    note = Data.create("orders", {"text": "hidden"}, search_text="Crème BRÛLÉE, 100% '; --")

    def numbers(entries):
        return [entry.data["n"] for entry in entries]

    assert numbers(Data.get("orders", page=2, limit=3)) == [3, 4, 5]
    assert numbers(Data.get("orders", {"odd": 1, "to.city": "Köln", "n": {"$gt": 1}})) == [3, 5]
    assert numbers(Data.get("orders", {"to": {"city": "Köln"}, "tags": {"$contains": 4}})) == [4]
    assert numbers(Data.search("orders", "KOLN", {"n": {"$in": [6, 2.0, "3"]}})) == [2, 6]
    assert (Data.search("orders", "brulee creme"), Data.search("orders", "hidden")) == ([note], [])
    assert (
        Data.search("orders", "%")
        == Data.get("other")
        == Data.get("orders", {"n": {"$in": []}})
        == Data.get("orders", {"odd": True})
        == []
    )
    assert Data.update("orders", made[0].id, {"to": {"city": "Bonn"}}).data["n"] == 0
    assert (numbers(Data.search("orders", "bonn")), len(Data.search("orders", "köln"))) == ([0], 6)
    assert [Data.delete(name, made[0].id) for name in ("other", "orders", "orders")] == [False, True, False]
    assert (Data.get_entry("orders", made[0].id), Data.search("orders", "bonn")) == (None, [])
    with using(store_url, "another agent"):
        assert (Data.get("orders"), Data.get("orders", {"n": 1}), Data.get_entry("orders", note.id)) == ([], [], None)


VALUES = st.integers(-3, 3) | st.sampled_from(
    [2**60, 2**60 + 1, -0.0, 0.5, -1e300, None, "", "a", "ab", "é", "x" * 200]
)
COMPARE = {"$eq": operator.eq, "$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
CONDITIONS = st.tuples(st.sampled_from(list(COMPARE)), VALUES.filter(lambda value: value is not None))


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.dictionaries(st.sampled_from("ab"), VALUES), max_size=8), CONDITIONS, CONDITIONS)
def test_a_filter_finds_what_comparing_in_python_does(store, documents, on_a, on_b):
    def meets(value, name, wanted):
        return value is not None and isinstance(value, str) == isinstance(wanted, str) and COMPARE[name](value, wanted)

    collection = uuid4().hex
    entries = [Data.create(collection, document) for document in documents]
    for conditions in ({"a": on_a}, {"a": on_a, "b": on_b}):
        expected = [each for each in entries if all(meets(each.data.get(k), *c) for k, c in conditions.items())]
        for key in [key for key, (name, _) in conditions.items() if name != "$eq"][:1]:
            expected.sort(key=lambda entry, key=key: entry.data[key])
        assert Data.get(collection, {key: dict([condition]) for key, condition in conditions.items()}) == expected


def test_what_cannot_be_stored_is_refused_and_changes_nothing(store):
    entry, deep = Data.create("c", {"a": "text"}), {}
    for _ in range(40):
        deep = {"a": deep}
    for attempt, error in [
        (lambda: Data.update("c", entry.id, {"b": "x" * 300_000}), "256 KB"),
        (lambda: Data.update("c", entry.id, {"b": list(range(20_000))}), "at most 10000"),
        (lambda: Data.update("c", entry.id, deep), "nested"),
        (lambda: Data.update("c", entry.id, {"b": float("nan")}), "JSON"),
        (lambda: Data.update("c", entry.id, {"b": {1}}), "JSON"),
        (lambda: Data.update("c", entry.id + 1, {}), "no entry"),
        (lambda: Data.increment("c", entry.id, "a"), "needs numbers"),
        (lambda: Data.get("c", {"a": {"$regex": "."}}), "not .regex"),
        (lambda: Data.get("c", {"$or": []}), "is not one"),
        (lambda: Data.get("c", page=0), "counts from 1"),
        (lambda: Data.create("c\0", {}), "printable"),
    ]:
        with pytest.raises((ValueError, TypeError, LookupError), match=error):
            attempt()
    assert Data.get("c") == [entry]


def test_updates_from_several_servers_at_once_lose_nothing(store_url):
    def write(number):
        with using(store_url):  # they race to create the tables too
            for step in range(15):
                User("u").increment("count")
                User("u").update({f"{number}-{step}": True})
            return Data.create("c", {"count": 0}).id

    def count(id):
        with using(store_url):
            for _ in range(15):
                Data.increment("c", id, "count")

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(count, [id := min(threads.map(write, range(4)))] * 4))
    with using(store_url):
        assert (User("u").get("count"), len(User("u").data)) == (60, 61)
        assert (
            [entry.id for entry in Data.get("c", {"count": {"$gt": 0}})] == [id] == [Data.get("c", {"count": 60})[0].id]
        )


def test_an_acknowledged_write_survives_a_kill(store_url, monkeypatch):
    monkeypatch.setenv("RINGFENCE_STORE", store_url)
    program = "from ringfence import *\nwith open_store(Agent(model=str)):\n while 1: print(User('u').increment('n'))"
    with subprocess.Popen([sys.executable, "-uc", program], stdout=subprocess.PIPE) as writer:
        for _ in range(50):
            acknowledged = int(writer.stdout.readline())
        writer.kill()
        acknowledged += writer.stdout.read().count(b"\n")
    with using(store_url):
        assert User("u").get("n") >= acknowledged


REMEMBERING = """
def guard(user, messages, channel):
    text = text_of(messages)
    if "crash" in text: raise ValueError(text)
    if "forbidden" in text: return Block(f"You said {text}", {"quoted": text})
    if "plain" in text: return Proceed()
    Data.create("notes", {"about": "notable-" + user.id})
    Data.create("totals", {}, shared=True)
    seen = {"turns": user.increment("turns"), "history": [each["content"] for each in user.chat_history()]}
    return Proceed([TextMessage(text.replace("swordfish", "[secret]"))], seen)
def tool() -> list:
    return [User.current().id, Lua.request.channel, env("FLAVOUR"), env("NO_SUCH", "none"), len(Data.get("notes"))]
def model(conversation):
    last = conversation[-1]
    return ToolCall("tool") if last["content"] == "tool" else last["content"] if last["role"] == "tool" else "Noted."
agent = Agent(model=model, tools=[tool], pre_processors=[PreProcessor(name="guard", execute=guard)])
"""


async def test_guards_and_tools_remember_a_caller_and_only_what_passed(open_session, store_url, monkeypatch):
    monkeypatch.setenv("FLAVOUR", "mint")

    async def say(text, channel="voice", **who):
        session = await open_session(REMEMBERING, channel, Party(call_id="reused", **who), store_url)
        turn = await take_turn(session, text)
        session.runtime.store.flush()
        return turn

    await say("it is swordfish", caller="+15550100")
    for channel in ("voice", "web"):
        await say("forbidden marzipan", channel, caller="+15550100")
        await say("crash nougat", channel, caller="+15550100")
    assert (await say("again", caller="+15550100")).metadata == {"turns": 2, "history": ["it is [secret]", "Noted."]}
    assert [(await say("withheld")).metadata["turns"] for _ in range(2)] == [1, 1]
    assert (await say("tool", "email", user_id="u7")).reply == '["u7", "email", "mint", "none", 5]'
    with using(store_url) as store:
        kept = everything_in(store)
        assert [word for word in ("swordfish", "marzipan", "nougat", "ValueError") if word in kept] == ["ValueError"]
        assert store.open().erase_user("+15550100") == {"records": 1, "calls": 4, "turns": 6, "states": 0, "entries": 2}
        assert ("5550100" in everything_in(store), len(Data.get("totals")), User("u7").data) == (False, 5, {"turns": 1})
        if "://" not in store_url:
            assert not any(b"5550100" in file.read_bytes() for file in Path(store_url).parent.glob("store.db*"))
        assert (store.open().expire(1), len(store.open().turns.steps(99))) == (False, 8)
        store.open().expire(1e-9)
        assert (store.open().turns.steps(99), User("u7").chat_history(), User("u7").data) == ([], [], {"turns": 1})
        with store.open().database.read() as connection:
            assert connection.exec_driver_sql("SELECT id FROM users").scalars().all() == ["u7"]


async def test_a_guard_that_needs_a_stopped_database_fails_closed_until_it_is_back(open_session, postgres, caplog):
    session = await open_session(REMEMBERING, "voice", Party(caller="+15550100"), postgres.new_database())
    assert (await take_turn(session, "one")).metadata["turns"] == 1
    postgres.stop()
    try:
        failed, plain = await take_turn(session, "two"), await take_turn(session, "plain")
    finally:
        postgres.start()
    assert (failed.reply, failed.metadata["failedPreprocessor"], plain.reply) == (APOLOGY, "guard", "Noted.")
    assert (await take_turn(session, "three")).metadata == {"turns": 2, "history": ["one", "Noted.", "plain", "Noted."]}
    assert ("StoreError" in caplog.text, "hunter2" in caplog.text) == (True, False)


def test_the_migrations_make_the_same_tables_as_a_new_store_has(store):
    with store.open().database.write() as connection:
        metadata.drop_all(connection)
        connection.exec_driver_sql("DROP TABLE alembic_version")
        migrations.upgrade(connection)
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
        scripts = ScriptDirectory.from_config(migrations.configure(connection)).walk_revisions()
        assert tuple(reversed([script.revision for script in scripts])) == REVISIONS


def test_a_store_from_a_newer_release_is_refused_untouched(store, store_url, write_agent):
    with store.open().database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    before = everything_in(store)
    result = ringfence(
        "preprocessors", "deactivate", "--name", "guard", "--agent", write_agent(REMEMBERING), "--store", store_url
    )
    assert (result.returncode, "newer release" in result.stderr, everything_in(store)) == (1, True, before)


def test_what_is_not_a_store_is_refused(tmp_path):
    (tmp_path / "text").write_text("no database " * 100)
    with closing(sqlite3.connect(tmp_path / "other")) as other:
        other.execute("CREATE TABLE users (name)")
    for url, cause in [
        (tmp_path / "text", "not a database"),
        (tmp_path / "other", "another program's table"),
        (tmp_path / "text/inside.db", "Cannot create"),
        ("mysql://name:hunter2@127.0.0.1/db", r"not mysql://name:\*\*\*@"),
    ]:
        with pytest.raises(StoreError, match=cause), using(str(url)) as store:
            store.open()


async def test_the_first_format_opens_whole(tmp_path, open_session):
    with using(url := str(shutil.copy(SAMPLE, tmp_path)), "sample") as store:
        assert User("+15550100").data == {"name": "Zoë", "calls": 1}
        assert [each["content"] for each in User("+15550100").chat_history()] == ["hello", "Hello back."]
        found = [
            Data.search("orders", "TEAPOT"),
            Data.get("orders", {"total": {"$gt": 9}, "tags": {"$contains": "gift"}}),
        ]
        assert [entries[0].data["number"] for entries in found] == ["123456"] * 2
        assert [(step["name"], step["version"]) for step in store.open().turns.steps(9, kind="preprocessor")] == [
            ("greeter", "1.0.0")
        ]
        assert store.open().tickets.peek(["unknown"]) == {}
    session = await open_session("agent = Agent(name='sample', model=str, retention_days=None)", store_url=url)
    turn = await take_turn(session, "stop")
    assert (turn.reply, turn.versions["preprocessors"]) == ("Stopped by the helper module.", {"greeter": "1.0.0"})
    assert [str(each) for each in session.runtime.rollout.chain.deactivated] == ["footer (2)"]


def test_a_ticket_is_claimed_once_and_expires(store):
    tickets = store.open().tickets
    tickets.issue("good", {"n": 1}, 60)
    tickets.issue("late", {"n": 2}, 0.01)
    time.sleep(0.02)
    assert (tickets.peek(["good", "late"]), "good" in everything_in(store)) == ({"good": {"n": 1}}, False)
    with ThreadPoolExecutor(4) as threads:
        assert list(filter(None, threads.map(tickets.redeem, ["good", "late"] * 4))) == [{"n": 1}]
