"""Each user's record."""

import time
from typing import Any

from sqlalchemy import Connection, bindparam, select

from ..api.party import ANONYMOUS, check_name
from .database import Database
from .documents import Document, changed
from .schema import turns, users


class Users:
    def __init__(self, database: Database, agent: str) -> None:
        self._database = database
        self._agent = agent
        self._is_user = (users.c.agent == agent) & (users.c.id == bindparam("user"))
        self._read = select(users.c.data).where(self._is_user)
        self._lock = self._read.with_for_update()
        self._create = database.upsert(users).on_conflict_do_nothing()
        self._update = users.update().where(self._is_user)

    def read(self, user: str) -> Document | None:
        """None for somebody who has neither data nor turns."""
        with self._database.read() as connection:
            data: Document | None = connection.scalar(self._read, {"user": check_name("a user's id", user)})
            if data is None:
                turn = select(turns.c.id).where(turns.c.agent == self._agent, turns.c.user_id == user).limit(1)
                return None if connection.scalar(turn) is None else {}
            return data

    def change(self, user: str, **changes: Any) -> Document:
        since = time.time() if check_name("a user's id", user).startswith(ANONYMOUS) else None
        with self._database.write() as connection:
            while (data := connection.scalar(self._lock, {"user": user})) is None:
                row: Document = {"agent": self._agent, "id": user, "data": {}, "anonymous_since": since}
                connection.execute(self._create, row)
            data = changed(data, **changes)
            connection.execute(self._update, {"user": user, "data": data})
            return data

    def erase(self, connection: Connection, user: str) -> int:
        return connection.execute(users.delete().where(self._is_user), {"user": user}).rowcount

    def expire(self, before: float) -> None:
        """Nobody can come back for the record of a withheld number."""
        with self._database.write() as connection:
            connection.execute(users.delete().where(users.c.agent == self._agent, users.c.anonymous_since < before))
