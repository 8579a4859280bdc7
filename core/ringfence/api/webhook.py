"""Where an agent posts each finished call, and what the model adds to it."""

import base64
import binascii
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from .model import Model

if TYPE_CHECKING:
    from pydantic import TypeAdapter

SECRET_PREFIX = "whsec_"


@dataclass
class Webhook:
    url: str = field(repr=False)  # which may hold a token
    _: KW_ONLY
    secret: str | None = field(default=None, repr=False)  # without one, the store makes and keeps its own
    summary: bool | str = False  # a string says what the summary should cover
    fields: Mapping[str, Any] | type | None = None  # names and their types, or a Pydantic model or dataclass
    model: Model | None = None  # for the summary and the fields; the agent's own by default

    def __post_init__(self) -> None:
        if not _is_web_address(self.url):
            raise ValueError("A webhook's `url` must be an http:// or https:// URL.")
        if self.secret is not None:
            signing_key(self.secret)
        if not isinstance(self.summary, bool | str):
            raise TypeError("A webhook's `summary` takes True, or a string that says what it should cover.")
        if not (self.model is None or callable(self.model)):
            raise TypeError("A webhook's `model` takes a callable, such as OpenAIModel(...) or a function.")
        self.field_types = None if self.fields is None else _field_types(self.fields)


def as_webhook(given: object) -> Webhook | None:
    if isinstance(given, Webhook | None):
        return given
    if isinstance(given, str):
        return Webhook(given)
    raise TypeError(f"`webhook` takes a URL or a Webhook, not a {type(given).__name__}.")


def signing_key(secret: str) -> bytes:
    try:
        encoded = secret.removeprefix(SECRET_PREFIX).rstrip("=")
        if key := base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True):
            return key
    except (AttributeError, TypeError, ValueError, binascii.Error):
        pass
    raise ValueError("A webhook's `secret` is whsec_ and then base64. Make one: echo whsec_$(openssl rand -base64 32)")


def _is_web_address(url: object) -> bool:
    if not (isinstance(url, str) and url.isprintable() and " " not in url):
        return False
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _field_types(fields: Mapping[str, Any] | type) -> "TypeAdapter[Any]":
    from pydantic import Field, TypeAdapter, create_model  # slow to import

    problem = "A webhook's `fields` takes names and types, such as {'booked': bool}, or a Pydantic model or dataclass."
    try:
        if isinstance(fields, Mapping):
            # A call may leave any of them unsaid. Aliases leave names such as "copy" free.
            named: dict[str, Any] = {
                f"field_{index}": (kind | None, Field(None, alias=name))
                for index, (name, kind) in enumerate(fields.items())
            }
            fields = create_model("Fields", **named)
        types: TypeAdapter[Any] = TypeAdapter(fields)
        if isinstance(fields, type) and types.json_schema().keys() & {"properties", "$ref"}:
            return types
    except Exception as error:
        raise TypeError(problem) from error
    raise TypeError(problem)
