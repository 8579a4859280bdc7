"""Where each call's recording is, so that it is deleted with the call, by whichever machine has it."""

import logging
import socket
from collections.abc import Mapping
from pathlib import Path

from sqlalchemy import Connection, Select, bindparam, select

from .database import Database
from .schema import recordings

log = logging.getLogger("ringfence")
ENDINGS = (".wav", ".jsonl")


class Recordings:
    def __init__(self, database: Database, agent: str) -> None:
        self._database, self._agent = database, agent

    def add(self, connection: Connection, paths: Mapping[str, str]) -> None:
        """By the calls' keys."""
        ours = {"agent": self._agent, "host": socket.gethostname()}
        if rows := [ours | {"call_key": key, "path": path} for key, path in paths.items()]:
            connection.execute(self._database.upsert(recordings).on_conflict_do_nothing(), rows)

    def disown(self, connection: Connection, call_keys: Select[str]) -> None:
        """They are then this agent's to delete, even those of another's part in a call."""
        theirs = recordings.update().where(recordings.c.call_key.in_(call_keys))
        connection.execute(theirs.values(call_key=None, agent=self._agent))

    def delete_disowned(self) -> tuple[int, int]:
        """How many were deleted, and how many are left, on other machines or for want of permission."""
        disowned = select(recordings).where(recordings.c.call_key.is_(None), recordings.c.agent == self._agent)
        with self._database.read() as connection:
            found = connection.execute(disowned).all()
        deleted, gone = 0, []
        for row in found:
            try:
                was_here = delete_recording(row.path)
            except OSError as error:
                log.error("cannot delete the recording %s: %s", row.path, error.strerror)
                continue
            deleted += was_here
            if was_here or (row.host == socket.gethostname() and Path(row.path).parent.is_dir()):
                gone.append({"gone": row.path, "on": row.host})
        if gone:
            forget = recordings.delete().filter_by(path=bindparam("gone"), host=bindparam("on"))
            with self._database.write() as connection:
                connection.execute(forget, gone)
        return deleted, len(found) - len(gone)


def delete_recording(path: str) -> bool:
    """True if it was there. `path` lacks the files' endings."""
    files = [file for ending in ENDINGS if (file := Path(path + ending)).exists()]
    for file in files:
        file.unlink(missing_ok=True)
    return bool(files)
