"""An open database, as one agent sees it."""

import time
from collections.abc import Callable
from typing import Any

from .database import Database
from .entries import Entries
from .tickets import TicketTable
from .turns import Turns
from .users import Users
from .versions import Versions

DAY_S = 86_400


class Tables:
    def __init__(self, database: Database, agent: str) -> None:
        self.database = database
        self.users = Users(database, agent)
        self.entries = Entries(database, agent)
        self.turns = Turns(database, agent)
        self.versions = Versions(database, agent)
        self.tickets = TicketTable(database, agent)
        self.operations: dict[str, Callable[..., Any]] = {
            "read_user": self.users.read,
            "change_user": self.users.change,
            "history": self.turns.history,
            "create": self.entries.create,
            "read": self.entries.read,
            "find": self.entries.find,
            "change": self.entries.change,
            "delete": self.entries.delete,
        }

    def erase_user(self, user_id: str) -> dict[str, int]:
        with self.database.write() as connection:
            erased = {
                "records": self.users.erase(connection, user_id),
                "turns": self.turns.erase(connection, user_id),
                "entries": self.entries.erase(connection, user_id),
            }
        self.database.wipe_deleted()
        return erased

    def expire(self, days: float | None) -> bool:
        """Delete a batch of what has outlived its time. True if there may be more."""
        self.tickets.expire()
        if days is None:
            return False
        before = time.time() - days * DAY_S
        self.users.expire(before)
        return self.turns.expire(before)
