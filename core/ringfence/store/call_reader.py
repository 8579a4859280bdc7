"""Reading the record of calls, in the form that the commands, the HTTP API and the webhook give it."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, func, select

from ..api.transcript import transcript_of
from .database import Database
from .schema import call_events, calls, recordings, steps, turns, webhooks

Row = dict[str, Any]
MAX_CALLS = 1000
MAX_PARTS = 100
FROM_TURNS = "from-turns-"  # how the keys begin of calls that the migration made from the turns of format 0001
SHOWN = "agent direction caller called user_id started_at ended_at outcome reason turn_count blocks failures failed"
DETAILS = ("transport", "language", "transferred_to", "handed_from", "handed_to")
TURN_DETAILS = ("source", "language", "joined", "superseded", "blocked_by", "causes", "timings")
STEP = ("kind", "name", "version", "verdict", "start", "duration", "error")


@dataclass(frozen=True, kw_only=True)
class CallFilter:
    """All that is given must hold."""

    since: float | None = None
    until: float | None = None
    number: str | None = None  # at either end
    user_id: str | None = None
    direction: str | None = None
    outcome: str | None = None
    failed: bool = False
    blocked: bool = False
    live: bool = False


class CallReader:
    def __init__(self, database: Database, agent: str) -> None:
        self._database, self._agent = database, agent

    def find(self, wanted: CallFilter, limit: int) -> list[Row]:
        """The latest first."""
        if not f"{wanted.number}{wanted.user_id}".isprintable():
            return []
        ends = [{"caller": wanted.number}, {"called": wanted.number}] if wanted.number else [{}]
        with self._database.read() as connection:
            queries = [self._query(wanted, end, self._is_a_line(connection, end)).limit(limit) for end in ends]
            found = {row.key: row for query in queries for row in connection.execute(query)}
        return latest_first([_listed(row) for row in found.values()], limit)

    def _is_a_line(self, connection: Connection, end: Row) -> bool:
        """Whether this end has so many calls that it narrows a search very little."""
        many = select(calls.c.started_at).filter_by(agent=self._agent, **end).offset(MAX_CALLS).limit(1)
        return bool(end) and connection.scalar(many) is not None

    def _query(self, wanted: CallFilter, end: Row, is_a_line: bool) -> Select[*tuple[Any, ...]]:
        rare: Row = {"failed": wanted.failed, "blocked": wanted.blocked}
        rare |= {} if wanted.outcome == "answered" else {"outcome": wanted.outcome}
        rarest_first = {"user_id": wanted.user_id} | (rare | end if is_a_line else end | rare)
        rarest_first |= {"outcome": wanted.outcome, "direction": wanted.direction}
        conditions: list[ColumnElement[bool]] = [calls.c.seen_at > 0] if wanted.live else []
        for name, value in rarest_first.items():
            if value:  # Only the first gets its index: SQLite has no statistics by which to choose.
                conditions.append((_unindexed(calls.c[name]) if conditions else calls.c[name]) == value)
        started_at = _unindexed(calls.c.started_at) if wanted.live else calls.c.started_at
        conditions += [] if wanted.since is None else [started_at >= wanted.since]
        conditions += [] if wanted.until is None else [started_at < wanted.until]
        return select(calls).where(calls.c.agent == self._agent, *conditions).order_by(started_at.desc())

    def read(self, call_id: str) -> list[Row]:
        """This agent's parts of the call, each whole."""
        if not call_id.isprintable():
            return []
        query = select(calls).where(calls.c.call_id == call_id, _unindexed(calls.c.agent) == self._agent)
        with self._database.read() as connection:
            found = connection.execute(query.order_by(calls.c.started_at.desc()).limit(MAX_PARTS)).all()
            return [_whole(connection, row) | _kept_elsewhere(connection, row.key) for row in found]

    def read_part(self, key: str) -> Row | None:
        with self._database.read() as connection:
            row = connection.execute(select(calls).where(calls.c.key == key)).first()
            return _whole(connection, row) if row else None

    def agents(self) -> list[str]:
        """The names of all agents that have calls in this database. Each is one step through an index."""
        names = [""]
        with self._database.read() as connection:
            while name := connection.scalar(select(func.min(calls.c.agent)).where(calls.c.agent > names[-1])):
                names.append(name)
        return names[1:]


def latest_first(found: list[Row], limit: int) -> list[Row]:
    return sorted(found, key=lambda call: call["started_at"], reverse=True)[:limit]


def joined(parts: list[Row]) -> Row:
    """The first agent's part of a call, with those of the agents that it was handed to."""
    first, *later = sorted(parts, key=lambda part: part["started_at"])
    return first | {"later_parts": later}


def _unindexed(column: ColumnElement[Any]) -> ColumnElement[Any]:
    return func.coalesce(column, column)


def _listed(row: Any) -> Row:
    call = {"id": row.call_id} | {name: getattr(row, name) for name in SHOWN.split()}
    call["duration"] = row.ended_at and round(row.ended_at - row.started_at, 3)
    return {**call, **dict.fromkeys((*DETAILS, "summary", "fields")), **row.details, **(row.analysis or {})}


def _whole(connection: Connection, call: Any) -> Row:
    which = turns.c.call_id == call.call_id
    if call.key.startswith(FROM_TURNS):
        which &= turns.c.call_key.is_(None) & (_unindexed(turns.c.agent) == call.agent)
        which &= _unindexed(turns.c.user_id) == call.user_id
    else:
        which &= turns.c.call_key == call.key
    taken = connection.execute(select(turns).where(which)).all()
    steps_of = defaultdict[str, list[Row]](list)
    for step in connection.execute(
        select(steps).where(steps.c.turn_key.in_(select(turns.c.key).where(which))).order_by(steps.c.id)
    ):
        steps_of[step.turn_key].append({name: getattr(step, name) for name in STEP})
    events = connection.execute(select(call_events).where(call_events.c.call_key == call.key).order_by("number"))
    timeline = [{"type": event.type, "at": event.at} | event.details for event in events]
    timeline += [_turn(turn, steps_of[turn.key]) for turn in taken]
    timeline.sort(key=lambda entry: entry["at"])
    return _listed(call) | {"transcript": transcript_of(timeline), "timeline": timeline}


def _turn(row: Any, its_steps: list[Row]) -> Row:
    turn = {"type": "turn", "at": row.at, "id": row.key, "outcome": row.outcome, "user": None, "assistant": None}
    details = row.details or _details_from_steps(row.outcome, its_steps)
    return turn | (row.words or {}) | dict.fromkeys(TURN_DETAILS) | details | {"steps": its_steps}


def _details_from_steps(outcome: str, its_steps: list[Row]) -> Row:
    """Format 0001 kept no details, but a turn that was blocked or failed ended with the step that did it."""
    last = its_steps[-1] if its_steps else {}
    if outcome == last.get("verdict") == "blocked":
        return {"blocked_by": last["name"], "causes": {}}
    if outcome == last.get("verdict") == "failed" and last["kind"].endswith("processor"):
        return {"causes": {f"failed{last['kind'].title()}": last["name"]}}
    return {"causes": {}}


def _kept_elsewhere(connection: Connection, key: str) -> Row:
    posts = select(*webhooks.c["id", "attempts", "due_at", "delivered_at", "error"]).where(webhooks.c.call_key == key)
    post = connection.execute(posts.order_by(webhooks.c.created_at.desc())).first()
    path = connection.scalar(select(recordings.c.path).where(recordings.c.call_key == key))
    return {"webhook": post and post._asdict(), "recording": path and f"{path}.wav"}
