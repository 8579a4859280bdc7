"""Reading a request's body, within limits, and only after its sender has been admitted."""

import asyncio
from typing import Any, TypeVar

from fastapi import HTTPException, Request
from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect

M = TypeVar("M", bound=BaseModel)
MAX_BODY_BYTES = 64 << 10
BODY_WITHIN_S = 10.0
SLOWEST_BYTES_PER_S = 100_000


async def read_body(request: Request, limit: int = MAX_BODY_BYTES) -> bytes:
    body, too_large = bytearray(), HTTPException(413, f"The body is over {limit >> 10:,} KB.")
    if (declared := int(request.headers.get("content-length", 0))) > limit:
        raise too_large
    try:
        async with asyncio.timeout(BODY_WITHIN_S + declared / SLOWEST_BYTES_PER_S):
            async for piece in request.stream():
                body += piece
                if len(body) > limit:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, "The body did not arrive.") from None
    return bytes(body)


async def read_json(request: Request, model: type[M], limit: int = MAX_BODY_BYTES) -> M:
    try:
        return model.model_validate_json((await read_body(request, limit)).removeprefix(b"\xef\xbb\xbf") or b"{}")
    except ValidationError as error:
        problems = (" ".join([*map(str, each["loc"][:1]), each["msg"]]) for each in error.errors()[:5])
        raise HTTPException(400, f"Bad request: {'; '.join(problems)}") from None


def documented(model: type[BaseModel]) -> dict[str, Any]:
    """What OpenAPI says of a route that takes the API key and calls `read_json`."""
    content = {"application/json": {"schema": model.model_json_schema()}}
    return {"requestBody": {"required": True, "content": content}, "security": [{"key": []}]}
