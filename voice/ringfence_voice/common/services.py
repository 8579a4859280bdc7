"""What the adapters for speech services share. Making one opens nothing, since workers import the agent too."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self
from urllib.parse import urlsplit

from ringfence import RingfenceError
from ringfence.api.language import check_language, language_of

from .addresses import is_loopback
from .engine_calls import ServiceFailure

MAX_QUOTED_CHARS = 300


@dataclass(eq=False)
class Service:
    url: str = field(default="", repr=False)  # by default the vendor's
    model: str = field(default="", kw_only=True)
    api_key: str = field(default="", repr=False, kw_only=True)  # by default from the vendor's usual variable
    language: str = field(default="en", kw_only=True)

    remote: ClassVar[bool] = True
    default_url: ClassVar[str]
    schemes: ClassVar[tuple[str, ...]] = ("https", "http")
    key_variable: ClassVar[str] = ""

    def __post_init__(self) -> None:
        self.tag = check_language("language", self.language)
        self.language = language_of(self.tag)
        try:
            self.address = address = urlsplit(self.url or self.default_url)
            is_valid = address.scheme in self.schemes and address.hostname and address.port != 0
        except ValueError:
            is_valid = False
        if not is_valid or "@" in self.address.netloc or re.search(r"\s", self.url):
            kinds = " or ".join(f"{each}://" for each in self.schemes)
            raise RingfenceError(f"{type(self).__name__} takes a URL that begins {kinds}, with no login in it.")

    def with_language(self, tag: str) -> Self:
        return self if tag in (self.tag, self.language) else replace(self, language=tag)

    @property
    def key(self) -> str:
        """The vendor's variable is often set for other uses, so it goes to nobody else's machine."""
        usual = os.environ.get(self.key_variable, "") if self.is_the_vendors or self.is_on_loopback else ""
        return (self.api_key or usual).strip()

    @property
    def is_the_vendors(self) -> bool:
        """Regional hosts count, such as api.eu.deepgram.com."""
        default = urlsplit(self.default_url)
        domain = (default.hostname or "").removeprefix("api")
        return self.address.scheme == default.scheme and (self.address.hostname or "").endswith(domain)

    @property
    def is_on_loopback(self) -> bool:
        return is_loopback(self.address.hostname or "")

    def check_key(self) -> None:
        """A server of one's own may need none."""
        if self.key_variable and not self.key and self.is_the_vendors:
            raise RingfenceError(f"{type(self).__name__} needs a key. Set {self.key_variable}.")
        if not re.fullmatch("[!-~]*", self.key):
            raise RingfenceError(f"The key for {type(self).__name__} has a character that HTTP does not allow.")

    def failure(self, reason: str, service_says: object = "") -> ServiceFailure:
        """A service that refuses a key may quote it, whole or in part."""
        ends = filter(None, (self.key[:6], self.key[-4:]) if len(self.key) > 12 else (self.key,))
        words = str(service_says).split()
        for end in ends:
            words = ["[key]" if end in word else word for word in words]
        return ServiceFailure(reason, " ".join(words)[:MAX_QUOTED_CHARS])

    def unreachable(self, error: Exception) -> ServiceFailure:
        return self.failure(f"the connection to {self.address.netloc} failed with {type(error).__name__}", error)


def key_terms(vocabulary: Sequence[str], most_bytes: int, most: int = 100) -> list[str]:
    """As many as fit, from the end: choices come last, after the call's own phrases, the guards' and the agent's."""
    terms: dict[str, None] = {}
    for phrase in reversed(vocabulary):
        if phrase not in terms:
            most_bytes -= len(phrase.encode()) + 2
            if len(terms) == most or most_bytes < 0:
                break
            terms[phrase] = None
    return list(reversed(terms))
