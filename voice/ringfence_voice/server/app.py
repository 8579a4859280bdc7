"""The FastAPI application."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request
from fastapi.middleware.cors import CORSMiddleware
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse, HTMLResponse
from fastapi.staticfiles import StaticFiles

from ..transports.twilio import twilio_routes
from ..transports.webrtc.routes import webrtc_routes
from .chat import chat_routes
from .inspector import Inspector
from .site import Site

WEB = Path(__file__).parent.parent / "web"
PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
}


def create_app(site: Site) -> FastAPI:
    app = FastAPI(title="Ringfence", version=version("ringfence"), openapi_url=None)

    @app.get("/openapi.json", include_in_schema=False)
    async def schema(request: Request) -> dict[str, Any]:
        site.access.require_key(request)
        described: dict[str, Any] = app.openapi() | {"servers": [{"url": site.prefix or "/"}]}
        described.setdefault("components", {})["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        return described

    @app.get("/docs", include_in_schema=False)
    async def docs(request: Request) -> HTMLResponse:
        site.access.require_key(request)
        return get_swagger_ui_html(openapi_url=f"{site.prefix}/openapi.json", title="Ringfence")

    @app.get("/healthz")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(WEB / "index.html", headers=PAGE_HEADERS)

    app.mount("/static", StaticFiles(directory=WEB))
    inspector = Inspector()
    site.engine.parts.watchers.append(inspector.watch)
    app.include_router(inspector.routes(site.access))
    app.include_router(chat_routes(site))
    app.include_router(webrtc_routes(site))
    if site.settings.twilio_auth_token:
        app.include_router(twilio_routes(site))
    if site.settings.allow_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=site.settings.allow_origins,
            allow_methods=["GET", "POST", "DELETE"],
            allow_headers=["Authorization", "Content-Type"],
            expose_headers=["Location"],
        )
    return app
