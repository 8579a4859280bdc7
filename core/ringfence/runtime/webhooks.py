"""Posting finished calls from the outbox, signed in the Standard Webhooks form, at least once."""

import asyncio
import base64
import contextlib
import hmac
import json
import logging
import random
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from ..api.agent import AgentConfig
from ..api.webhook import Webhook, signing_key
from ..common.errors import StoreError
from ..common.tasks import Tasks
from ..models.running import RunningModel
from ..store import Store
from .summary import MAX_REQUESTS, REQUEST_S, Summarizer

if TYPE_CHECKING:
    import httpx2

    from ..store.outbox import Post

log = logging.getLogger("ringfence")
POLL_S = 0.5
AT_ONCE = 8
POST_S = 15.0
CLAIM_S = POST_S + 5
FIRST_RETRY_S, LONGEST_RETRY_S = 1.0, 3600.0
GIVE_UP_AFTER_S = 3 * 86_400
SUMMARY_ATTEMPTS = 3
LAST_POSTS_S, RELEASE_S = 2.0, 0.5  # when the server stops


class NotDelivered(Exception):
    """In our own words: the URL, and whatever the receiver says, may hold secrets."""

    def __init__(self, reason: str, retry_after: float = 0) -> None:
        super().__init__(reason)
        self.retry_after = retry_after


class WebhookSender:
    def __init__(self, agent: AgentConfig, webhook: Webhook, models: Sequence[RunningModel], store: Store) -> None:
        self._webhook, self._store = webhook, store
        self._summarizer = Summarizer(agent, webhook, models)
        self._secret = webhook.secret
        self._polling, self._sending = Tasks(), Tasks()
        self._client: httpx2.AsyncClient | None = None
        self._connecting, self._stopping = asyncio.Lock(), asyncio.Event()

    def start(self) -> None:
        self._polling.start(self._poll())

    async def aclose(self) -> None:
        """The calls that have just ended get a moment. What is left stays in the outbox for the next server."""
        self._stopping.set()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(LAST_POSTS_S):
                await self._polling.wait()
                if await self._store.run(lambda _: self._store.unwritten.flush(LAST_POSTS_S)):
                    await self._send_due()
                await self._sending.wait()
        await self._polling.cancel()
        await self._sending.cancel()
        await self._summarizer.close()
        if self._client:
            await self._client.aclose()

    async def _poll(self) -> None:
        while not self._stopping.is_set():
            await self._send_due()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), POLL_S)

    async def _send_due(self) -> None:
        with contextlib.suppress(StoreError):  # which the rollout logs
            while post := await self._store.run(lambda tables: tables.outbox.claim(CLAIM_S)):
                self._sending.start(self._send(post))
                while len(self._sending) >= AT_ONCE:
                    await asyncio.wait(list(self._sending), return_when=asyncio.FIRST_COMPLETED)

    async def _send(self, post: "Post") -> None:
        """If the store fails, the claim runs out and the post is made again."""
        with contextlib.suppress(StoreError):
            try:
                if body := post.body or await self._prepare(post):
                    await self._post(post.id, body)
                    await self._store.run(lambda tables: tables.outbox.finish(post))
            except NotDelivered as failure:
                await self._retry_later(post, str(failure), failure.retry_after)
            except asyncio.CancelledError:
                with contextlib.suppress(StoreError):
                    await self._store.run(lambda tables: tables.outbox.postpone(post, 0), RELEASE_S)
                raise

    async def _prepare(self, post: "Post") -> str | None:
        """None if it is no longer ours to post."""
        if (call := await self._store.run(lambda tables: tables.call_reader.read_part(post.call_key))) is None:
            await self._store.run(lambda tables: tables.outbox.finish(post, "the call was deleted"))
            return None
        analysis: dict[str, Any] = {}
        if self._summarizer.is_wanted:
            await self._store.run(lambda tables: tables.outbox.postpone(post, MAX_REQUESTS * REQUEST_S + CLAIM_S))
            analysis, failure = await self._summarizer.analyze(call["transcript"], _iso(call["started_at"]))
            if failure and post.attempts < SUMMARY_ATTEMPTS:
                raise NotDelivered(f"the model could not summarize the call: {failure}")
            if failure:
                log.error("call %s: is posted without all of its summary: %s", call["id"], failure.describe())
        body = json.dumps(payload_for(call | analysis))
        is_ours = await self._store.run(lambda tables: tables.outbox.keep_body(post, body, analysis, CLAIM_S))
        return body if is_ours else None

    async def _post(self, id: str, body: str) -> None:
        secret = self._secret = self._secret or await self._store.run(lambda tables: tables.outbox.secret())
        try:
            async with self._connecting:  # importing and loading certificates would be a gap in live audio
                client = self._client = self._client or await asyncio.to_thread(_new_client)
            request = client.stream("POST", self._webhook.url, content=body, headers=signed_headers(secret, id, body))
            async with asyncio.timeout(POST_S), request as response:
                status, wait = response.status_code, response.headers.get("retry-after", "")
        except Exception as error:
            raise NotDelivered(f"the request failed with {type(error).__name__}") from None
        if not 200 <= status < 300:
            raise NotDelivered(f"the receiver answered {status}", float(wait) if wait.isdecimal() else 0)

    async def _retry_later(self, post: "Post", reason: str, at_least: float) -> None:
        if time.time() - post.created_at > GIVE_UP_AFTER_S:
            log.error("webhook %s: given up after %d attempts: %s", post.id, post.attempts, reason)
            await self._store.run(lambda tables: tables.outbox.finish(post, reason))
        else:
            backoff = FIRST_RETRY_S * 2 ** min(post.attempts - 1, 20)
            wait = min(max(backoff, at_least), LONGEST_RETRY_S) * random.uniform(1, 1.2)
            log.warning("webhook %s: %s; trying again in %.0f s", post.id, reason, wait)
            await self._store.run(lambda tables: tables.outbox.postpone(post, wait, reason))


def payload_for(call: dict[str, Any]) -> dict[str, Any]:
    """It leaves the server, so an error keeps only its reason: its trace shows code, and on request, messages."""
    for entry in call["timeline"]:
        for step in (entry, *entry.get("steps", ())):
            if step.get("error"):
                step["error"] = step["error"].partition("\n")[0]
    return {"type": "call.ended", "timestamp": _iso(call["ended_at"] or time.time()), "data": call}


def signed_headers(secret: str, id: str, body: str) -> dict[str, str]:
    now = str(int(time.time()))
    signature = base64.b64encode(hmac.digest(signing_key(secret), f"{id}.{now}.{body}".encode(), "sha256")).decode()
    signed = {"webhook-id": id, "webhook-timestamp": now, "webhook-signature": f"v1,{signature}"}
    return signed | {"content-type": "application/json"}


def _iso(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="seconds")


def _new_client() -> "httpx2.AsyncClient":
    import httpx2

    return httpx2.AsyncClient(timeout=None, follow_redirects=False)
