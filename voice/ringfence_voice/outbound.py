"""Asking a running server to call somebody."""

import os

from ringfence import RingfenceError

from .common.http_client import HttpFailure, fetch_json_blocking

WITHIN_S = 90.0


def place_call(
    to: str, *, via: str | None = None, server: str = "http://127.0.0.1:8000", api_key: str | None = None
) -> str:
    """Returns the call's id: over SIP once it is answered, and over Twilio once it is queued."""
    key = api_key or os.environ.get("RINGFENCE_API_KEY")
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    if not server.startswith(("http://", "https://")):
        raise RingfenceError(f"The server's URL must look like http://127.0.0.1:8000, not {server!r}.")
    try:
        url, body = f"{server.rstrip('/')}/calls", {"to": to, "via": via}
        return str(fetch_json_blocking("POST", url, WITHIN_S, json=body, headers=headers)["call_id"])
    except (HttpFailure, KeyError) as error:
        raise RingfenceError(f"{server} did not place the call: {error}") from None
