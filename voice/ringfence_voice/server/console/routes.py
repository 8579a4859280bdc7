"""The console's files, which hold no data and so need no key, and what it reads besides the record of calls."""

import asyncio
from collections.abc import Collection
from pathlib import Path
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import FileResponse, RedirectResponse

from ringfence.api.call import VOICE
from ringfence.loading.importing import reference_to
from ringfence.runtime.runtime import Runtime
from ringfence.versions.processor_chain import POST, PRE, ProcessorInfo

from ..access import Access
from ..call_records import as_json, find_call, read_store
from .pytest_case import pytest_case

PAGE = Path(__file__).with_name("page")
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",  # or an upgrade could mix old modules with new
}


def console_routes(access: Access, runtimes: Collection[Runtime]) -> APIRouter:
    routes = APIRouter(prefix="/console", include_in_schema=False)
    files = {file.name: file for file in PAGE.iterdir()}

    @routes.get("")
    async def add_slash() -> Response:
        return RedirectResponse("console/")  # relative, so that it keeps any prefix

    @routes.get("/")
    async def page() -> Response:
        return FileResponse(PAGE / "index.html", headers=HEADERS)

    @routes.get("/agents")
    async def agents(request: Request) -> Response:
        access.require_key(request)
        return as_json([await _describe(runtime) for runtime in runtimes])

    @routes.get("/test-case")
    async def test_case(request: Request, call: str) -> Response:
        access.require_key(request)
        found = await find_call(runtimes, call)
        names = {part["agent"] for part in (found, *found["later_parts"])}
        references = {each.agent.name: await _reference(each) for each in runtimes if each.agent.name in names}
        return as_json(pytest_case(found, references))

    @routes.get("/{name}")
    async def file(name: str) -> Response:
        if name not in files:
            raise HTTPException(404)
        return FileResponse(files[name], headers=HEADERS)

    return routes


async def _reference(runtime: Runtime) -> str:
    reference = await asyncio.to_thread(reference_to, runtime.agent) or "app.py:agent"
    return reference.removeprefix(f"{Path.cwd()}/")


async def _describe(runtime: Runtime) -> dict[str, Any]:
    """The chain that the next turn will take, and what has been pushed."""
    pushed = await read_store(runtime, lambda tables: tables.versions.pushed(PRE) + tables.versions.pushed(POST))
    chain = runtime.rollout.chain

    def describe(info: ProcessorInfo) -> dict[str, Any]:
        versions = {each.version: at for each, at in pushed if (each.kind, each.name) == (info.kind, info.name)}
        return {name: getattr(info, name) for name in ("kind", "name", "description", "version", "required")} | {
            "active": info in chain.active,
            "deadline": runtime.agent.deadline(VOICE, info.timeout),
            "pushed_at": versions.get(info.version),
            "latest": next(reversed(versions), None),
        }

    return {"name": runtime.agent.name, "processors": [describe(info) for info in chain.active + chain.deactivated]}
