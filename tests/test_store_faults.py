"""A store that is locked, full of waiting turns, or gone."""

import asyncio
import shutil
from contextlib import closing

import pytest

from ringfence import StoreError
from ringfence.api.party import Party
from ringfence.runtime.text import conversation
from ringfence.store import Store, write_queue
from store_lock import locked
from support import APOLOGY, take_turn

WRITING = """
import threading
def guard(user, messages, channel):
    if text_of(messages) == "die":
        threading.Timer(0.2, os._exit, [1]).start()
    user.update({text_of(messages): True})
    return Proceed()
agent = Agent(model=lambda _: "Fine.", pre_processors=[PreProcessor(name="guard", execute=guard, timeout=2)])
"""


def put(store, user, patience=None):
    return store.serve("change_user", {"user": user, "put": {"a": 1}}, patience)


def turn(key):
    row = {"key": key, "at": 1.0, "user_id": "u", "call_id": "c", "channel": "web", "thread": "", "outcome": "answered"}
    return {"turn": row | {"words": {"user": key, "assistant": ""}}, "steps": [], "withdrawn": {}}


async def test_reads_go_on_past_waiting_writers_and_a_failed_write_stays_failed(store_url):
    with closing(Store(store_url, "agent")) as store:
        await put(store, "early")
        with locked(store_url):
            patient = [asyncio.create_task(put(store, f"patient {n}")) for n in range(4)]
            impatient = [asyncio.create_task(put(store, f"late {n}", 1)) for n in range(40)]
            assert await store.serve("read_user", {"user": "early"}, 5) == {"a": 1}
            assert await store.serve("history", {"user": "u", "limit": 1}, 5) == []
            assert {type(each) for each in await asyncio.gather(*impatient, return_exceptions=True)} == {StoreError}
            assert not any(each.done() for each in patient)
        await asyncio.gather(*patient)
    with closing(Store(store_url, "agent")) as store:
        assert [store.ask("read_user", {"user": f"late {n}"}) for n in range(40)] == [None] * 40
        assert store.ask("read_user", {"user": "patient 3"}) == {"a": 1}


@pytest.mark.parametrize("fault", ["overrun", "die"])
async def test_the_write_of_a_job_that_failed_never_lands(open_session, store_url, fault):
    session = await open_session(WRITING, "voice", Party(caller="+15550100"), store_url)
    with locked(store_url):
        assert (await take_turn(session, fault)).reply == APOLOGY
    assert (await take_turn(session, "again")).reply == "Fine."
    await asyncio.to_thread(session.runtime.store.close)  # which waits for its threads
    with closing(Store(store_url, "agent")) as store:
        assert store.ask("read_user", {"user": "+15550100"}) == {"again": True}


async def test_history_is_read_while_turns_wait_for_a_lock(tmp_path):
    with closing(Store(url := str(tmp_path / "store.db"), "agent")) as store:
        store.record(turn("first"))
        store.flush()
        with locked(url):
            store.record(turn("second"))
            history = await store.serve("history", {"user": "u", "limit": 9}, 8)
        assert [each["content"] for each in history] == ["first"]


@pytest.mark.parametrize("replaced", [False, True])
async def test_a_file_that_is_deleted_or_replaced_is_noticed(tmp_path, replaced):
    with closing(Store(str(path := tmp_path / "store.db"), "agent")) as store:
        await put(store, "u")
        path.rename(tmp_path / "moved")
        if replaced:
            shutil.copy(tmp_path / "moved", path)
        for use in (put(store, "u"), store.serve("read_user", {"user": "u"})):
            with pytest.raises(StoreError, match="was deleted or replaced"):
                await use
        (tmp_path / "moved").rename(path)
        assert await store.serve("read_user", {"user": "u"}) == {"a": 1}


@pytest.mark.parametrize(("required", "reply"), [(True, APOLOGY), (False, "Fine.")])
async def test_a_required_guard_does_not_decide_without_the_users_past(open_session, tmp_path, required, reply):
    guard = f"PreProcessor(name='guard', execute=lambda *_: Proceed(), required={required})"
    agent, party = f"agent = Agent(model=lambda _: 'Fine.', pre_processors=[{guard}])", Party(user_id="u")
    runtime = (await open_session(agent, "web", party, str(path := tmp_path / "gone.db"))).runtime
    await put(runtime.store, "u")
    path.unlink()
    async with conversation(runtime, party, "web") as session:
        assert (await take_turn(session, "hello")).reply == reply
    await runtime.closing.wait()


def test_turns_past_the_queues_limit_are_reported(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(write_queue, "MAX_UNWRITTEN", 2)
    monkeypatch.setattr(write_queue, "WRITE_AFTER_S", 60)
    with closing(Store(str(tmp_path / "store.db"), "agent")) as store:
        for key in "abcde":
            store.record(turn(key))
    assert "3 turn(s) were lost" in caplog.text
