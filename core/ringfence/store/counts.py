"""How many calls, turns, blocks and failures there were, and how long the waits, over time."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from sqlalchemy import Connection, func, select

from .database import Database
from .schema import calls, counts

PERIOD_S = 900  # every time zone's day begins on one
WAITS_MS = (100, 200, 300, 400, 500, 750, 1000, 1500, 2000, 3000, 5000, 10_000)
Row = dict[str, Any]


class Counts:
    def __init__(self, database: Database, agent: str) -> None:
        self._database, self._agent = database, agent
        insert = database.upsert(counts)
        added = {"count": counts.c["count"] + insert.excluded["count"]}
        self._add = insert.on_conflict_do_update(index_elements=counts.primary_key, set_=added)

    def add(self, connection: Connection, new_turns: Iterable[Row]) -> None:
        """In order, so that two servers cannot each hold a row that the other needs."""
        found = Counter(
            (self._agent, int(record["turn"]["at"] // PERIOD_S * PERIOD_S), record["turn"]["channel"], *measured)
            for record in new_turns
            for measured in _measures(record)
        )
        if rows := [dict(zip(counts.c.keys(), (*key, n), strict=True)) for key, n in sorted(found.items())]:
            connection.execute(self._add, rows)

    def between(self, since: float, until: float, every: int) -> list[Row]:
        """For each `every` seconds, a multiple of PERIOD_S, from the period that holds `since`."""
        start = int(since // PERIOD_S * PERIOD_S)
        period = ((counts.c.at - start) // every).label("period")
        totals = select(period, counts.c.measure, counts.c.name, func.sum(counts.c["count"]))
        totals = totals.where(counts.c.agent == self._agent, counts.c.at >= start, counts.c.at < until)
        call_period = self._database.whole_part((calls.c.started_at - start) / every).label("period")
        outcomes = select(call_period, calls.c.outcome, func.count())
        outcomes = outcomes.where(calls.c.agent == self._agent, calls.c.started_at >= start, calls.c.started_at < until)
        with self._database.read() as connection:
            found = [tuple(row) for row in connection.execute(totals.group_by("period", "measure", "name"))]
            found += [(at, "calls", *rest) for at, *rest in connection.execute(outcomes.group_by("period", "outcome"))]
        return [
            {"agent": self._agent, "at": start + int(index) * every, "measure": measure, "name": name, "count": int(n)}
            for index, measure, name, n in sorted(found)
        ]

    def expire(self, before: float) -> None:
        with self._database.write() as connection:
            connection.execute(counts.delete().where(counts.c.agent == self._agent, counts.c.at < before - PERIOD_S))


def _measures(record: Row) -> Iterator[tuple[str, str]]:
    """A turn that was joined to the next is counted with it. Only its failures stand, since they are still owed."""
    outcome, details = record["turn"]["outcome"], record["turn"].get("details") or {}
    if stands := not details.get("superseded"):
        yield "turns", outcome
    if (wait := details.get("timings", {}).get("wait")) is not None and outcome != "interrupted":
        yield "wait", next((str(most) for most in WAITS_MS if wait <= most), "more")
    for step in record["steps"]:
        if step["verdict"] == "failed" or (step["verdict"] == "blocked" and stands):
            yield f"{step['kind']} {step['verdict']}", step["name"]
