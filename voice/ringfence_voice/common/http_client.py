"""The few requests that Ringfence makes itself. No redirect is followed, so a credential reaches one host alone."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import httpx2

MAX_DETAIL_CHARS = 2000


class HttpFailure(Exception):
    pass


async def fetch_json(method: str, url: str, seconds: float, **request: Any) -> dict[str, Any]:
    """The JSON object in the answer. `request` is passed to httpx2."""

    def open_client() -> "httpx2.AsyncClient":  # importing and loading certificates would be a gap in live audio
        import httpx2

        with _as_failure():
            return httpx2.AsyncClient(timeout=None, follow_redirects=False)

    async with await asyncio.to_thread(open_client) as client:
        with _as_failure():
            return _json_in(await asyncio.wait_for(client.request(method, url, **request), seconds))


def fetch_json_blocking(method: str, url: str, seconds: float, **request: Any) -> dict[str, Any]:
    import httpx2

    with _as_failure():
        return _json_in(httpx2.request(method, url, timeout=seconds, follow_redirects=False, **request))


@contextmanager
def _as_failure() -> Iterator[None]:
    import httpx2

    try:
        yield
    except (TimeoutError, httpx2.TimeoutException):
        raise HttpFailure("timed out") from None
    except (httpx2.LocalProtocolError, UnicodeError):  # their messages quote the header
        raise HttpFailure("the URL or the credential has a character that HTTP does not allow") from None
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, OverflowError, ValueError, ImportError) as error:
        raise HttpFailure(str(error) or type(error).__name__) from None  # the last two from a proxy variable


def _detail_in(answer: object) -> object:
    """Each service has its own place for what went wrong."""
    match answer:
        case {"errors": [first, *_]}:
            return _detail_in(first)
        case dict():
            return answer.get("detail") or answer.get("message") or answer.get("error") or answer.get("title")
    return None


def _json_in(response: "httpx2.Response") -> dict[str, Any]:
    try:
        answer = response.json()
    except ValueError:
        answer = None
    if not response.is_success:
        detail = _detail_in(answer)
        raise HttpFailure(f"{str(detail or response.reason_phrase)[:MAX_DETAIL_CHARS]} (HTTP {response.status_code})")
    if not isinstance(answer, dict):
        raise HttpFailure("the answer is not a JSON object")
    return answer
