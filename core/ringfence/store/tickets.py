"""Short-lived values that one server leaves and any server may claim, once. Only a hash of each token is kept."""

import hashlib
import time
from collections.abc import Iterable
from typing import Any

from sqlalchemy import ColumnElement, select

from .database import Database
from .schema import tickets


class TicketTable:
    def __init__(self, database: Database, agent: str) -> None:
        self._database = database
        self._agent = agent

    def issue(self, token: str, value: dict[str, Any], life: float) -> None:
        details = {"value": value, "expires_at": time.time() + life}
        insert = self._database.upsert(tickets).values(digest=self._digest(token), **details)
        with self._database.write() as connection:
            connection.execute(insert.on_conflict_do_update(index_elements=["digest"], set_=details))

    def peek(self, tokens: Iterable[str]) -> dict[str, dict[str, Any]]:
        """The values of those tokens that are good."""
        wanted = {self._digest(token): token for token in tokens}
        with self._database.read() as connection:
            found = connection.execute(select(tickets).where(tickets.c.digest.in_(wanted), _unexpired()))
            return {wanted[row.digest]: row.value for row in found}

    def redeem(self, token: str) -> dict[str, Any] | None:
        claim = tickets.delete().where(tickets.c.digest == self._digest(token), _unexpired())
        with self._database.write() as connection:
            value: dict[str, Any] | None = connection.scalar(claim.returning(tickets.c.value))
        return value

    def expire(self) -> None:
        with self._database.write() as connection:
            connection.execute(tickets.delete().where(~_unexpired()))

    def _digest(self, token: str) -> str:
        return hashlib.sha256(f"{self._agent}\0{token}".encode(errors="replace")).hexdigest()


def _unexpired() -> ColumnElement[bool]:
    return tickets.c.expires_at >= time.time()
