"""The `state` of each text conversation, between its turns."""

import time
from collections.abc import Iterable
from typing import Any

from sqlalchemy import Connection, select

from .database import Database
from .documents import Document
from .schema import states


class States:
    def __init__(self, database: Database, agent: str) -> None:
        self._database, self._agent = database, agent

    def read(self, user_id: str, channel: str, thread: str) -> Document:
        query = select(states.c.data).filter_by(agent=self._agent, user_id=user_id, channel=channel, thread=thread)
        with self._database.read() as connection:
            return connection.scalar(query) or {}

    def change(self, connection: Connection, new_turns: Iterable[dict[str, Any]]) -> None:
        """Key by key, since another turn may have changed the others meanwhile."""
        for record in (each for each in new_turns if "state" in each):
            which = {"agent": self._agent} | {name: record["turn"][name] for name in ("user_id", "channel", "thread")}
            now = {"updated_at": time.time()}
            lock = self._database.upsert(states).on_conflict_do_update(index_elements=states.primary_key, set_=now)
            data = connection.execute(lock.returning(states.c.data), which | now | {"data": {}}).scalar_one()
            put, unset = record["state"]
            data = {key: value for key, value in (data | put).items() if key not in unset}
            connection.execute(states.update().filter_by(**which).values(data=data))

    def erase(self, connection: Connection, user: str) -> int:
        return connection.execute(states.delete().filter_by(agent=self._agent, user_id=user)).rowcount

    def expire(self, before: float) -> None:
        with self._database.write() as connection:
            connection.execute(states.delete().where(states.c.agent == self._agent, states.c.updated_at < before))
