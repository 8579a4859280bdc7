"""The FastAPI application."""

import asyncio
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from ..transports.protocol import Busy
from .call_records import call_record_routes
from .calling import calling_routes
from .chat import chat_routes
from .console.routes import console_routes
from .context import ServerContext

WEB = Path(__file__).with_name("web")
UNDOCUMENTED_PATHS = ("/static", "/docs", "/openapi.json", "/console")
ALWAYS_FRESH = {"Cache-Control": "no-cache"}  # or an upgrade could mix old modules with new
PAGE_HEADERS = ALWAYS_FRESH | {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
}
# FastAPI would give any OpenTelemetry provider in the process each call's URL, a credential, and errors' messages.
NO_SPANS: Any = {"tracing": False, "metrics": False, "logs": False, "auto_configure": False}
REFUSALS = {
    "full": (503, "All lines are busy."),
    "draining": (503, "This server is stopping."),
    "address": (429, "There are too many calls from your address."),
}


class _Static(StaticFiles):
    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers.update(ALWAYS_FRESH)
        return response


def create_app(context: ServerContext) -> FastAPI:
    app = FastAPI(title="Ringfence", version=version("ringfence"), openapi_url=None, telemetry=NO_SPANS)
    app.router.redirect_slashes = False  # which would lose the prefix

    @app.get("/openapi.json", include_in_schema=False)
    async def schema(request: Request) -> dict[str, Any]:
        context.access.require_key(request)
        described: dict[str, Any] = app.openapi() | {"servers": [{"url": context.prefix or "/"}]}
        described.setdefault("components", {})["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        return described

    @app.get("/docs", include_in_schema=False)
    async def docs(request: Request) -> HTMLResponse:
        context.access.require_key(request)
        return get_swagger_ui_html(openapi_url=f"{context.prefix}/openapi.json", title="Ringfence")

    @app.exception_handler(Busy)
    async def busy(request: Request, error: Busy) -> JSONResponse:
        status, detail = REFUSALS[error.reason]
        return JSONResponse({"detail": detail}, status, {"Retry-After": "5"})

    @app.get("/healthz")
    async def health() -> JSONResponse:
        """Ready: 200 while calls are taken, and 503 once the server is stopping."""
        stopping = context.admission.draining
        return JSONResponse({"status": "stopping" if stopping else "ok"}, 503 if stopping else 200)

    @app.get("/livez")
    async def alive() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/metrics")
    async def metrics(request: Request) -> Response:
        context.access.require_key(request)
        for runtime in context.runtimes:
            context.metrics.expect(runtime.rollout.chain)
        return Response(await asyncio.to_thread(context.metrics.render), media_type="text/plain; version=0.0.4")

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(WEB / "index.html", headers=PAGE_HEADERS)

    app.mount("/static", _Static(directory=WEB))
    app.include_router(chat_routes(context))
    app.include_router(calling_routes(context))
    app.include_router(call_record_routes(context.access, context.runtimes))
    app.include_router(console_routes(context.access, context.runtimes))
    if context.settings.allow_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=context.settings.allow_origins,
            allow_methods=["GET", "POST", "DELETE"],
            allow_headers=["Authorization", "Content-Type"],
            expose_headers=["Location"],
        )
    return app
