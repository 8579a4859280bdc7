"""Asking a running server to call somebody."""

import json
import os

from ringfence import RingfenceError

from .common.http_client import HttpFailure, fetch_json

WITHIN_S = 90.0


def place_call(
    to: str, *, via: str | None = None, server: str = "http://127.0.0.1:8000", api_key: str | None = None
) -> str:
    """Returns the call's id: over SIP once it is answered, and over Twilio once it is queued."""
    key = api_key or os.environ.get("RINGFENCE_API_KEY")
    headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {})
    if not server.startswith(("http://", "https://")):
        raise RingfenceError(f"The server's URL must look like http://127.0.0.1:8000, not {server!r}.")
    try:
        body = json.dumps({"to": to, "via": via}).encode()
        return str(fetch_json(f"{server.rstrip('/')}/calls", body, headers, WITHIN_S)["call_id"])
    except HttpFailure as error:
        raise RingfenceError(f"{server} did not place the call: {error}") from None
