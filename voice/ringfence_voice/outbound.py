"""Asking a running server to call somebody, and how that went."""

import time
from typing import Any
from urllib.parse import quote

from ringfence import RingfenceError
from ringfence.api.party import Outcome, check_state
from ringfence.common.env_file import setting

from .common.http_client import HttpFailure, fetch_json_blocking

WITHIN_S = 200.0  # a SIP call can ring for two minutes
WAIT_FOR_S = 300.0


class PlacedCall(str):
    """A call's id, with what was known of the call when the server last answered."""

    via: str
    outcome: Outcome | None  # None while it is not known
    cause: str | None  # in words, if nobody answered

    @property
    def id(self) -> str:
        return str(self)


def place_call(
    to: str,
    *,
    state: dict[str, Any] | None = None,
    wait: bool = False,
    ring_for: int | None = None,
    agent: str | None = None,
    via: str | None = None,
    server: str | None = None,
    api_key: str | None = None,
) -> PlacedCall:
    """Call a number, with `state` as the call's `call.state`. It blocks, so async code runs it in a thread.

    With `wait`, it returns once the outcome is known, whatever that is, or after about five minutes. Without, it
    returns once a carrier has queued the call, or once a SIP call is answered, and raises if that does not happen.
    """
    try:
        state = check_state(state)
    except ValueError as error:
        raise RingfenceError(str(error)) from None
    deadline = time.monotonic() + WAIT_FOR_S
    more = {"state": state or None, "wait": bool(wait) or None, "ring_for": ring_for, "agent": agent, "via": via}
    body = {"to": to} | {name: value for name, value in more.items() if value is not None}
    call = _ask(server, api_key, "did not place the call", "POST", "calls", json=body)
    return _wait_for(call, deadline, server, api_key) if wait else call


def call_outcome(
    call_id: str, *, wait: bool = False, server: str | None = None, api_key: str | None = None
) -> PlacedCall:
    """Of a call placed in the last day, from any server on the same store. `wait` is as for `place_call`."""
    call = _look_up(call_id, False, server, api_key)
    return _wait_for(call, time.monotonic() + WAIT_FOR_S, server, api_key) if wait else call


def _wait_for(call: PlacedCall, deadline: float, server: str | None, api_key: str | None) -> PlacedCall:
    while call.outcome is None and time.monotonic() < deadline:
        call = _look_up(call, True, server, api_key)
    return call


def _look_up(call_id: str, wait: bool, server: str | None, api_key: str | None) -> PlacedCall:
    path = f"outcomes/{quote(call_id, safe='')}"
    return _ask(server, api_key, f"did not say how call {call_id} went", "GET", path, params={"wait": wait})


def _ask(server: str | None, api_key: str | None, problem: str, method: str, path: str, **request: Any) -> PlacedCall:
    server = f"http://127.0.0.1:{setting('RINGFENCE_PORT') or 8000}" if server is None else server
    key = api_key or setting("RINGFENCE_API_KEY")
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    if not server.startswith(("http://", "https://")):
        raise RingfenceError(f"The server's URL must look like http://127.0.0.1:8000, not {server!r}.")
    try:
        answer = fetch_json_blocking(method, f"{server.rstrip('/')}/{path}", WITHIN_S, headers=headers, **request)
        call = PlacedCall(answer["call_id"])
    except (HttpFailure, KeyError) as error:
        raise RingfenceError(f"{server} {problem}: {error}") from None
    call.via, call.outcome, call.cause = answer.get("via", ""), answer.get("outcome"), answer.get("cause")
    return call
