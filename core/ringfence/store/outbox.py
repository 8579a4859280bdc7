"""Finished calls that are yet to be posted. Any server may claim one, for a while."""

import base64
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, select

from ..api.webhook import SECRET_PREFIX
from .database import Database
from .schema import calls, settings, webhooks

SECRET = "webhook secret"


@dataclass(frozen=True)
class Post:
    id: str
    call_key: str
    created_at: float
    attempts: int  # with this one
    body: str | None


class Outbox:
    def __init__(self, database: Database, agent: str) -> None:
        self._database, self._agent = database, agent

    def add(self, connection: Connection, call_keys: Mapping[str, str]) -> None:
        """By the posts' ids. In the transaction that ends the calls, so that none can end and not be posted."""
        new = {"agent": self._agent, "created_at": time.time(), "due_at": 0.0, "attempts": 0}
        if rows := [new | {"id": id, "call_key": key} for id, key in call_keys.items()]:
            connection.execute(self._database.upsert(webhooks).on_conflict_do_nothing(), rows)

    def claim(self, seconds: float) -> Post | None:
        """A post that is due, and that no other server will take for so long."""
        is_due = webhooks.c.due_at <= time.time()
        first = select(webhooks.c.id).where(webhooks.c.agent == self._agent, is_due).order_by("due_at").limit(1)
        with self._database.read() as connection:
            if connection.scalar(first) is None:
                return None
        claim = webhooks.update().where(webhooks.c.id == first.with_for_update(skip_locked=True).scalar_subquery())
        claim = claim.values(due_at=time.time() + seconds, attempts=webhooks.c.attempts + 1)
        with self._database.write() as connection:
            row = connection.execute(claim.returning(*webhooks.c[tuple(Post.__annotations__)])).first()
        return Post(*row) if row else None

    def keep_body(self, post: Post, body: str, analysis: dict[str, Any] | None, seconds: float) -> bool:
        """False if the call has been erased meanwhile, or another server has taken the post over."""
        with self._database.write() as connection:
            if analysis:
                connection.execute(calls.update().where(calls.c.key == post.call_key).values(analysis=analysis))
            return self._change(connection, post, body=body, due_at=time.time() + seconds)

    def postpone(self, post: Post, seconds: float, error: str | None = None) -> None:
        with self._database.write() as connection:
            self._change(connection, post, due_at=time.time() + seconds, error=error)

    def finish(self, post: Post, error: str | None = None) -> None:
        """With an error, it has been given up."""
        ended = {"due_at": None, "body": None, "error": error, "delivered_at": None if error else time.time()}
        with self._database.write() as connection:
            connection.execute(webhooks.update().where(webhooks.c.id == post.id).values(ended))

    def _change(self, connection: Connection, post: Post, **changes: Any) -> bool:
        claimed = (webhooks.c.id == post.id, webhooks.c.attempts == post.attempts, webhooks.c.due_at.is_not(None))
        return connection.execute(webhooks.update().where(*claimed).values(changes)).rowcount > 0

    def secret(self) -> str:
        """For an agent that names none. It is made once, and all its servers share it."""
        row = {"agent": self._agent, "name": SECRET}
        made = SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()
        with self._database.write() as connection:
            connection.execute(self._database.upsert(settings).on_conflict_do_nothing(), row | {"value": made})
            return str(connection.scalar(select(settings.c.value).filter_by(**row)))
