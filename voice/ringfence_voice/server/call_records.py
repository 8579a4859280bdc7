"""The record of calls over HTTP, for the operator."""

import json
import time
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from ringfence import RingfenceError, StoreError
from ringfence.runtime.runtime import Runtime
from ringfence.store.call_reader import MAX_CALLS, CallFilter, joined, latest_first

from ..common.moments import parse_moment
from .access import Access

if TYPE_CHECKING:
    from ringfence.store.tables import Tables

T = TypeVar("T")
Row = dict[str, Any]
READ_WITHIN_S = 10.0
PERIODS = {"15m": 900, "hour": 3600, "day": 86_400}
MOMENT = "today, yesterday, 15m, 2h, 7d, an ISO date and time, or seconds since 1970"


class Span(BaseModel):
    model_config = ConfigDict(extra="forbid")
    agent: Annotated[str | None, Field(description="An agent's name; default: all on this server")] = None
    since: Annotated[str | None, Field(description=MOMENT)] = None
    until: Annotated[str | None, Field(description="For the next page, give the last call's started_at")] = None

    def moments(self) -> Row:
        try:
            return {"since": parse_moment("since", self.since), "until": parse_moment("until", self.until)}
        except RingfenceError as error:
            raise HTTPException(400, str(error)) from None


class CallQuery(Span):
    number: Annotated[str | None, Field(description="At either end")] = None
    user_id: str | None = None
    direction: Literal["inbound", "outbound"] | None = None
    outcome: Literal["answered", "machine", "busy", "no_answer", "failed"] | None = None
    failed: bool = False
    blocked: bool = False
    live: bool = False
    limit: Annotated[int, Field(ge=1, le=MAX_CALLS)] = 50


class CountQuery(Span):
    every: Literal["15m", "hour", "day"] = "hour"


async def read_store(runtime: Runtime, read: Callable[["Tables"], T]) -> T:
    try:
        return await runtime.store.run(read, READ_WITHIN_S)
    except StoreError:
        raise HTTPException(503, "The store cannot be read.", {"Retry-After": "5"}) from None


async def find_call(runtimes: Collection[Runtime], call_id: str) -> Row:
    def read(tables: "Tables") -> list[Row]:
        return tables.call_reader.read(call_id)

    if not (parts := [part for runtime in runtimes for part in await read_store(runtime, read)]):
        raise HTTPException(404, "No such call is on record.")
    return joined(parts)


def call_record_routes(access: Access, runtimes: Collection[Runtime]) -> APIRouter:
    async def require_key(request: Request) -> None:
        access.require_key(request)

    routes = APIRouter(prefix="/record", tags=["record"], dependencies=[Depends(require_key)])

    async def gather(read: Callable[["Tables"], list[Row]], agent: str | None) -> list[Row]:
        if not (chosen := [runtime for runtime in runtimes if agent in (None, runtime.agent.name)]):
            raise HTTPException(404, "This server has no agent of that name.")
        return [row for runtime in chosen for row in await read_store(runtime, read)]

    @routes.get("/calls")
    async def list_calls(query: Annotated[CallQuery, Query()]) -> Response:
        """The latest calls first. All the filters that are given must hold."""
        given = query.model_dump(exclude={"agent", "limit"}) | query.moments()
        # An unescaped + in a URL arrives as a space.
        given |= {name: f"+{text[1:]}" for name in ("number", "user_id") if (text := given[name]) and text[0] == " "}
        found = await gather(lambda tables: tables.call_reader.find(CallFilter(**given), query.limit), query.agent)
        return as_json(latest_first(found, query.limit))

    @routes.get("/calls/{call_id:path}")
    async def read_call(call_id: str) -> Response:
        """One call, live or finished, with its transcript and timeline."""
        return as_json(await find_call(runtimes, call_id))

    @routes.get("/counts")
    async def read_counts(query: Annotated[CountQuery, Query()]) -> Response:
        """Calls and turns by outcome, waits, and blocks and failures by step, for each period. By default, of a day."""
        moments, every = query.moments(), PERIODS[query.every]
        until = time.time() if moments["until"] is None else moments["until"]
        since = until - PERIODS["day"] if moments["since"] is None else moments["since"]
        return as_json(await gather(lambda tables: tables.counts.between(since, until, every), query.agent))

    return routes


def as_json(value: object) -> Response:
    """FastAPI's own encoder would walk every value on the event loop."""
    return Response(json.dumps(value), media_type="application/json", headers={"Cache-Control": "no-store"})
