"""The words in which a language reads figures, symbols and abbreviations. Each has a file in `wordings/`."""

import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from ringfence.api.language import language_of

Words = frozenset[str]  # in lower case; in the file, one string
Table = dict[str, str]
FOLDER = Path(__file__).with_name("wordings")


@dataclass(frozen=True, kw_only=True, eq=False)
class Wording:
    language: str
    region: str
    decimal_mark: str
    comma_may_group: bool = False  # though it is the decimal mark, as in Mexico's 25,000
    singular_below: int = 0  # besides 1 itself
    has_dotted_ordinals: bool = False

    titles: Table  # abbreviations before a name
    after_names: Table = field(default_factory=dict)
    before_numbers: Table
    abbreviations: Table  # wherever they stand
    leading_abbreviations: Words  # that hardly end a sentence
    openers: Words  # that begin a sentence, and no name

    months: list[str]  # each with its short forms
    weekdays: list[str]
    before_dates: Words

    codes: Words  # name a number that is read by digit: "your PIN is 1000"
    labels: Words  # may name one, "order 4821", but may have an amount: "the balance of your account is 4821"
    key_verbs: Words  # come before what is keyed or dialled
    after_keys: Words
    links: Words  # may stand between any of those and the number
    amounts: Words  # name a number that is read as a whole
    counted: Words  # nouns that follow one
    feminine: Words = frozenset()  # more of those
    items: Words  # number the entries of a list

    words: Table
    symbols: Table
    fractions: Table
    formats: Table
    scales: Table  # "singular|plural"
    currencies: Table  # the same, then that of the hundredth part. In the file, spaces part the ways to write one
    units: Table

    @property
    def is_month_first(self) -> bool:
        return self.language == "en" and self.region in ("", "US", "CA", "PH")


@lru_cache(64)
def wording_of(tag: str) -> Wording | None:
    language, region = language_of(tag), tag.partition("-")[2].upper()
    if not (language.isalpha() and (path := FOLDER / f"{language}.toml").is_file()):
        return None
    values: dict[str, Any] = tomllib.loads(path.read_text("utf-8"))
    for regions, changes in values.pop("regions", {}).items():
        for key, value in changes.items() if region in regions.split() else ():
            values[key] = values[key] | value if isinstance(value, dict) else value
    for key in ("currencies", "units"):
        values[key] = {form.replace("_", " "): name for forms, name in values[key].items() for form in forms.split()}
    lists = [key for key, value in values.items() if isinstance(value, str) and key != "decimal_mark"]
    values |= {key: frozenset(values[key].split()) for key in lists}
    return Wording(language=language, region=region, **values)


def any_of(texts: Iterable[str]) -> str:
    """A pattern that prefers the longest."""
    return _any_of(tuple(texts))


@cache
def _any_of(texts: tuple[str, ...]) -> str:
    return f"(?:{'|'.join(map(re.escape, sorted(texts, key=len, reverse=True))) or '(?!)'})"


def full_names(entries: list[str]) -> dict[str, str]:
    """Of months or weekdays, by each of their forms in lower case."""
    return {form.lower(): entry.split()[0] for entry in entries for form in entry.split()}
