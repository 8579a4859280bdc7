"""The few requests that Ringfence makes itself."""

import json
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen


class HttpFailure(Exception):
    pass


def fetch_json(url: str, body: bytes | None, headers: dict[str, str], seconds: float) -> dict[str, Any]:
    """The JSON object in the answer. With no body, it is a GET."""
    request = Request(url, body)
    for name, value in headers.items():
        request.add_unredirected_header(name, value)  # a credential is for this host alone
    try:
        with urlopen(request, timeout=seconds) as response:
            return dict(json.load(response))
    except HTTPError as error:
        with error:
            text = error.read(2000).decode(errors="replace")
        try:
            text = (found := json.loads(text)).get("detail") or found["message"]
        except (ValueError, KeyError, AttributeError):
            text = str(error.reason)
        raise HttpFailure(f"{text} (HTTP {error.code})") from None
    except (OSError, HTTPException) as error:
        raise HttpFailure(str(getattr(error, "reason", error))) from None
    except (ValueError, TypeError):
        raise HttpFailure("the answer is not a JSON object") from None
