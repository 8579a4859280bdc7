"""The log of turns and their steps, which is also each user's chat history."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, func, select

from ..api.party import check_name
from .database import Database
from .schema import calls, steps, turns

MAX_HISTORY = 200
EXPIRE_AT_ONCE = 200  # few enough that a guard's write never waits long behind them
Row = dict[str, Any]


class Turns:
    def __init__(self, database: Database, agent: str) -> None:
        self._database = database
        self._agent = agent
        self._ours = turns.c.agent == agent
        self._add = database.upsert(turns).on_conflict_do_nothing().returning(turns.c.key)

    def add(self, connection: Connection, records: Collection[Row]) -> list[Row]:
        """Returns the records of the turns that were not there already."""
        records = [record for record in records if "turn" in record]
        rows = [{"agent": self._agent, "call_key": None} | record["turn"] for record in records]
        keys = set(connection.scalars(self._add, rows)) if rows else set()
        new = [record for record in records if record["turn"]["key"] in keys]
        if taken := [step for record in new for step in record["steps"]]:
            connection.execute(steps.insert(), taken)
        return new

    def replace_words(self, connection: Connection, left: dict[str, Row]) -> None:
        for key, words in left.items():
            kept = turns.update().where(turns.c.key == key, turns.c.words.is_not(None))
            connection.execute(kept.values(words=words))

    def history(self, user: str, limit: int) -> list[Row]:
        """The messages of the latest `limit` turns whose words were kept, oldest first."""
        if not (type(limit) is int and 0 < limit <= MAX_HISTORY):
            raise ValueError(f"`limit` is from 1 to {MAX_HISTORY} turns")
        return [
            {"role": role, "content": turn["words"][role], "channel": turn["channel"], "at": turn["at"]}
            for turn in self.with_words(check_name("a user's id", user), limit)
            for role in ("user", "assistant")
            if turn["words"][role]
        ]

    def with_words(self, user: str, limit: int, channel: str | None = None, thread: str = "") -> list[Row]:
        query = select(turns.c.key, turns.c.words, turns.c.channel, turns.c.at).order_by(turns.c.at.desc())
        query = query.where(self._ours, turns.c.user_id == user, turns.c.words.is_not(None)).limit(limit)
        if channel:
            query = query.where(turns.c.channel == channel, turns.c.thread == thread)
        with self._database.read() as connection:
            return [row._asdict() for row in reversed(connection.execute(query).all())]

    def steps(
        self, limit: int, after: int | None = None, since: float | None = None, **wanted: str | None
    ) -> list[Row]:
        """The latest steps, or the first ones past the id `after`. `wanted` names columns and their values."""
        context = (turns.c.at, turns.c.call_id, turns.c.user_id, turns.c.channel)
        query = select(steps, *context).join_from(steps, turns, steps.c.turn_key == turns.c.key)
        # As an expression, so that the walk follows the steps' ids and not an index of every turn.
        query = query.where(self._ours if wanted.get("user_id") else turns.c.agent + "" == self._agent)
        query = query.where(*(query.selected_columns[name] == value for name, value in wanted.items() if value))
        if since:
            query = query.where(turns.c.at >= since)
        query = query.order_by(steps.c.id.desc()) if after is None else query.where(steps.c.id > after)
        with self._database.read() as connection:
            found = connection.execute(query.order_by(steps.c.id).limit(limit))
            return sorted((row._asdict() for row in found), key=lambda row: row["id"])

    def times(self, user: str, limit: int) -> list[float]:
        query = select(turns.c.at).where(self._ours, turns.c.user_id == user).order_by(turns.c.at.desc()).limit(limit)
        with self._database.read() as connection:
            return list(connection.scalars(query))

    def last_step(self) -> int:
        with self._database.read() as connection:
            return connection.scalar(select(func.max(steps.c.id))) or 0

    def erase(self, connection: Connection, user: str, call_keys: Select[str]) -> int:
        """With the turns of those calls, whichever agent took them."""
        call_ids = select(calls.c.call_id).where(calls.c.key.in_(call_keys))  # which has an index
        of_calls = turns.c.call_id.in_(call_ids) & turns.c.call_key.in_(call_keys)
        return _delete(connection, self._ours & (turns.c.user_id == user)) + _delete(connection, of_calls)

    def expire(self, before: float) -> bool:
        with self._database.write() as connection:
            old = connection.scalars(select(turns.c.id).where(self._ours, turns.c.at < before).limit(EXPIRE_AT_ONCE))
            return _delete(connection, turns.c.id.in_(old.all())) == EXPIRE_AT_ONCE


def _delete(connection: Connection, which: ColumnElement[bool]) -> int:
    connection.execute(steps.delete().where(steps.c.turn_key.in_(select(turns.c.key).where(which))))
    return connection.execute(turns.delete().where(which)).rowcount
