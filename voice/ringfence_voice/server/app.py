"""The FastAPI application."""

from pathlib import Path

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from ..transports.twilio import twilio_routes
from ..transports.webrtc.routes import webrtc_routes
from .inspector import Inspector
from .site import Site

WEB = Path(__file__).parent.parent / "web"
PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
}


def create_app(site: Site) -> FastAPI:
    app = FastAPI(title="Ringfence", openapi_url=None)

    @app.get("/healthz")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/")
    async def page() -> FileResponse:
        return FileResponse(WEB / "index.html", headers=PAGE_HEADERS)

    app.mount("/static", StaticFiles(directory=WEB))
    inspector = Inspector()
    site.engine.parts.watchers.append(inspector.watch)
    app.include_router(inspector.routes(site.access))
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
