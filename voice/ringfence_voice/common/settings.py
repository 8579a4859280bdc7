"""What each folder's settings are built on. A field is a flag, and a variable named RINGFENCE_<NAME>."""

import ipaddress
import os
import re
from collections.abc import Mapping
from typing import Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, field_validator
from pydantic_core import PydanticUseDefault
from pydantic_settings import BaseSettings, SettingsConfigDict

from ringfence import RingfenceError
from ringfence.common.switches import as_switch

T = TypeVar("T")


class Settings(BaseSettings):
    """A subclass's docstring is its heading in --help. A field with `repr=False` is never shown."""

    model_config = SettingsConfigDict(
        alias_generator=lambda name: f"RINGFENCE_{name.upper()}",
        populate_by_name=True,
        env_prefix="RINGFENCE_",  # or a variable with a field's bare name would be read too
        case_sensitive=True,
        enable_decoding=False,
        validate_default=False,
        hide_input_in_errors=True,
        frozen=True,
        defer_build=True,
    )

    @field_validator("*", mode="before")
    @classmethod
    def _default_if_empty(cls, value: object) -> object:
        if value == "":
            raise PydanticUseDefault
        return value

    @classmethod
    def variable(cls, name: str) -> str:
        return str(cls.model_fields[name].validation_alias)

    @classmethod
    def read(cls, flags: Mapping[str, Any]) -> Self:
        """Flags beat variables. A wrong value is refused by the name under which it was given."""
        given = {name: flags[name] for name in cls.model_fields if flags.get(name) is not None}
        try:
            return cls(**given)
        except ValidationError as error:
            wrong = error.errors()[0]["loc"][0]
        name = next(name for name in cls.model_fields if wrong in (name, cls.variable(name)))
        source = flag(name) if name in given else cls.variable(name)
        field, text = cls.model_fields[name], given.get(name) or os.environ[source]
        raise RingfenceError(f"{source} cannot be {quoted(text) if field.repr else HIDDEN} ({field.description}).")


HIDDEN = "the value given"


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def quoted(text: str) -> str:
    """For an error message. A URL's login or query may be a secret."""
    return HIDDEN if re.search("[@?]", text) else repr(text)


def matching(pattern: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(f"it must match {pattern}")
        return text

    return AfterValidator(check)


def _split(value: object) -> object:
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


def _check_secret(text: str) -> str:
    if as_switch(text) is not None:
        raise ValueError("a word for on or off would be a secret that anybody could guess")
    return text


CommaSeparated = Annotated[tuple[T, ...], BeforeValidator(_split)]
HttpUrl = Annotated[str, matching(r"https?://[^\s/?#]+(/[^\s?#]*)?")]
IpAddress = Annotated[str, AfterValidator(lambda text: str(ipaddress.ip_address(text)))]
PortNumber = Annotated[int, Field(ge=0, le=65535)]
Secret = Annotated[str, AfterValidator(_check_secret), Field(repr=False)]
