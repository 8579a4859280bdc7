"""An open database, as one agent sees it."""

import time
from collections.abc import Callable, Collection
from typing import Any

from .call_reader import CallReader
from .calls import Calls
from .counts import Counts
from .database import Database
from .entries import Entries
from .outbox import Outbox
from .recordings import Recordings
from .states import States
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
        self.outbox = Outbox(database, agent)
        self.recordings = Recordings(database, agent)
        self.calls = Calls(database, agent, self.outbox, self.recordings)
        self.call_reader = CallReader(database, agent)
        self.counts = Counts(database, agent)
        self.states = States(database, agent)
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

    def add(self, records: Collection[dict[str, Any]]) -> None:
        """Nothing is added twice, so a write that may have failed can be tried again."""
        withdrawn = {key: words for record in records for key, words in record.get("withdrawn", {}).items()}
        with self.database.write() as connection:
            self.calls.add(connection, records)
            new_turns = self.turns.add(connection, records)
            self.turns.replace_words(connection, withdrawn)
            self.states.change(connection, new_turns)
            self.counts.add(connection, new_turns)
        if withdrawn:
            self.database.wipe_deleted()

    def erase_user(self, user_id: str) -> dict[str, int]:
        """Their recordings are left to `recordings.delete_disowned`."""
        self.tickets.expire()  # one that nobody claimed may hold a number, or a conversation
        with self.database.write() as connection:
            turns = self.turns.erase(connection, user_id, self.calls.parts_of(user_id))
            erased = {
                "records": self.users.erase(connection, user_id),
                "calls": self.calls.erase(connection, user_id),
                "turns": turns,
                "states": self.states.erase(connection, user_id),
                "entries": self.entries.erase(connection, user_id),
            }
        self.database.wipe_deleted()
        return erased

    def expire(self, days: float | None) -> bool:
        """Delete a batch of what has outlived its time. True if there may be more."""
        self.tickets.expire()
        more = False
        if days is not None:
            before = time.time() - days * DAY_S
            for table in (self.users, self.states, self.counts):
                table.expire(before)
            more = self.calls.expire(before) | self.turns.expire(before)
        self.recordings.delete_disowned()
        return more
