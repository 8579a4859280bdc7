"""Tickets between two server processes, with a store that works and one that does not."""

import asyncio
from contextlib import closing
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from ringfence import StoreError
from ringfence.store import Store
from ringfence_voice.server.access import Access
from ringfence_voice.server.routing import Arrival, Routing, arrival
from ringfence_voice.server.settings import ServerSettings
from ringfence_voice.transports.tickets import Tickets


class Failing:
    def __init__(self, store):
        self.store, self.is_down, self.asked = store, True, 0

    async def run(self, work, seconds):
        self.asked += 1
        if self.is_down:
            raise StoreError("it is down")
        return await self.store.run(work, 30)


@pytest.fixture
def store(tmp_path):
    with closing(Store(str(tmp_path / "store.db"), "agent")) as opened:
        opened.open()
        yield Failing(opened)


async def test_without_the_store_a_token_still_works_once_on_any_process_of_the_node(store, tmp_path, monkeypatch):
    monkeypatch.setattr(Tickets, "folder", tmp_path)
    first, second, other_kind = (Tickets(store, kind) for kind in "aab")
    await first.issue("t", {"n": 1}, 60)
    await first.issue("stale", {"n": 2}, -1)
    assert (await second.peek("t", "stale", "../x"), await other_kind.redeem("t")) == ({"t": {"n": 1}}, None)
    store.is_down = False
    await store.run(lambda tables: tables.tickets.issue("a:t", {"n": 1}, 60), 30)  # the slow write lands after all
    assert [await each.redeem("t") for each in (second, first, second)] == [{"n": 1}, None, None]
    await first.issue("t", {"n": 3}, 60)
    assert (await second.redeem("t"), await second.redeem("stale")) == ({"n": 3}, None)


async def test_without_the_folder_too_it_works_where_it_was_issued(store, tmp_path, monkeypatch):
    monkeypatch.setattr(Tickets, "folder", tmp_path / "missing")
    tickets = Tickets(store, "a")
    await tickets.issue("t", {"n": 1}, 60)
    assert [await tickets.redeem("t") for _ in range(2)] == [{"n": 1}, None]


async def test_waiting_takes_one_query_for_all_and_a_store_that_is_down_proves_nothing(store):
    first, second = Tickets(store, "a"), Tickets(store, "a")
    assert not await first.wait_until_gone("t", 0.05)
    store.is_down = False
    waiting = asyncio.gather(*(first.wait_for(str(number % 2), 30) for number in range(1000)))
    for token in "01":
        await second.issue(token, {"n": token}, 60)
    assert (await waiting, store.asked < 200) == ([{"n": "0"}, {"n": "1"}] * 500, True)
    assert (await first.wait_for("2", 0.05), await first.wait_until_gone("0", 0.05)) == (None, False)
    await second.redeem("0")
    assert await first.wait_until_gone("0", 30)


async def test_without_the_store_a_token_is_for_one_agent_and_a_spent_one_holds_nothing(store, tmp_path, monkeypatch):
    monkeypatch.setattr(Tickets, "folder", tmp_path)
    runtimes = [SimpleNamespace(store=store, agent=SimpleNamespace(name=name)) for name in ("clinic", "pharmacy")]
    engines = [Mock(parts=SimpleNamespace(runtime=each)) for each in runtimes]
    access = Access(ServerSettings(), Routing([("/a", engines[0]), ("/b", engines[1])]))
    await access.tokens.issue("t", {"user_id": "marzipan"}, 60)
    elsewhere = arrival.set(Arrival(engine=engines[1]))
    assert await access.tokens.redeem("t") is None
    arrival.reset(elsewhere)
    assert await access.tokens.redeem("t") == {"user_id": "marzipan"}
    assert [file.read_text() for file in tmp_path.glob("*.ticket")] == [""]
