"""Writing the record of calls, and deleting it."""

import time
from collections.abc import Collection, Iterable
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, bindparam, select

from .database import Database
from .outbox import Outbox
from .recordings import Recordings
from .schema import call_events, calls, webhooks
from .turns import EXPIRE_AT_ONCE

SERVER_DIED = "server died"
CHANGING = ("ended_at", "seen_at", "outcome", "reason", "turn_count", "blocks", "failures", "blocked", "failed")
Row = dict[str, Any]


class Calls:
    def __init__(self, database: Database, agent: str, outbox: Outbox, recordings: Recordings) -> None:
        self._database, self._agent, self._outbox, self._recordings = database, agent, outbox, recordings
        self._ours = calls.c.agent == agent
        insert = database.upsert(calls)
        changes = {name: insert.excluded[name] for name in (*CHANGING, "details")}
        self._put = insert.on_conflict_do_update(index_elements=["key"], set_=changes)

    def add(self, connection: Connection, records: Collection[Row]) -> None:
        """Each record has the call's whole row, so only the latest is written. Rows are locked in their keys' order."""
        latest = {record["call"]["key"]: record for record in records if "call" in record}
        now = time.time()
        if rows := [record["call"] for _, record in sorted(latest.items())]:
            ours = [row | {"agent": self._agent, "seen_at": None if row["ended_at"] else now} for row in rows]
            connection.execute(self._put, ours)
        if events := [record["event"] for record in records if "event" in record]:
            connection.execute(self._database.upsert(call_events).on_conflict_do_nothing(), events)
        self._recordings.add(connection, {key: each["recording"] for key, each in latest.items() if each["recording"]})
        self._outbox.add(connection, {f"msg_{key}": key for key, each in latest.items() if each["posts"]})

    def keep_live(self, keys: Iterable[str]) -> None:
        seen = calls.update().where(calls.c.key == bindparam("live"), calls.c.ended_at.is_(None))
        with self._database.write() as connection:
            connection.execute(seen.values(seen_at=time.time()), [{"live": key} for key in sorted(keys)])

    def end_abandoned(self, seen_before: float, posts: bool) -> None:
        """If the server was only cut off, it writes the true end later, and that is posted under another id."""
        abandoned = (self._ours, calls.c.seen_at < seen_before)
        with self._database.read() as connection:
            if connection.scalar(select(calls.c.key).where(*abandoned).limit(1)) is None:
                return
        ending = {"ended_at": calls.c.seen_at, "seen_at": None, "reason": SERVER_DIED, "failed": True}
        with self._database.write() as connection:
            keys = connection.scalars(calls.update().where(*abandoned).values(ending).returning(calls.c.key)).all()
            self._outbox.add(connection, {f"msg_{key}_died": key for key in keys if posts})

    def parts_of(self, user: str) -> Select[str]:
        """The keys of the user's calls, with the parts that other agents had before or after a hand-off."""
        ours, part = calls.alias(), calls.alias()
        same_call = (part.c.call_id == ours.c.call_id) & (part.c.user_id + "" == ours.c.user_id)  # by the id's index
        return (
            select(part.c.key)
            .join_from(ours, part, same_call)
            .where(ours.c.agent == self._agent, ours.c.user_id == user)
        )

    def erase(self, connection: Connection, user: str) -> int:
        return self._delete(connection, calls.c.key.in_(self.parts_of(user)))

    def expire(self, before: float) -> bool:
        old = select(calls.c.key).where(self._ours, calls.c.started_at < before, calls.c.ended_at.is_not(None))
        with self._database.write() as connection:
            keys = connection.scalars(old.limit(EXPIRE_AT_ONCE)).all()
            return self._delete(connection, calls.c.key.in_(keys)) == EXPIRE_AT_ONCE

    def _delete(self, connection: Connection, which: ColumnElement[bool]) -> int:
        keys = select(calls.c.key).where(which)
        for table in (call_events, webhooks):
            connection.execute(table.delete().where(table.c.call_key.in_(keys)))
        self._recordings.disown(connection, keys)
        return connection.execute(calls.delete().where(which)).rowcount
