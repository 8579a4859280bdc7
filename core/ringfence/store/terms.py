"""The index of `Data`: each field and word of an entry is a term, and a filter is a list of conditions on terms.

It works alike in both databases, and finds an entry as quickly among a million as among ten.
"""

import hashlib
import json
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..common.words import plain_words
from .documents import Document

MAX_TERMS = 10_000
MAX_CONDITIONS = 32
MAX_CHOICES = 500
ORDERED_BYTES = 100  # longer texts are told apart by a hash
WORD, MEMBER = "\0word", "\0member"
BOUNDS = ("$gt", "$gte", "$lt", "$lte")
Term = tuple[int, bytes]


@dataclass(frozen=True)
class Condition:
    """One of `values`; or else from `low` up to, but not including, `high`."""

    field: int
    values: tuple[bytes, ...] | None = None
    low: bytes = b""
    high: bytes = b""


class Index:
    def __init__(self, agent: str, collection: str) -> None:
        self._prefix = f"{agent}\0{collection}\0"

    def terms(self, data: Document, search_text: str | None) -> set[Term]:
        terms = set()
        for path, value in _leaves(data):
            terms.add((self._field(path), _encode(value)))
            if isinstance(value, list):
                members = self._field(path + MEMBER)
                terms |= {(members, _encode(member)) for member in value}
        field = self._field(WORD)
        words = plain_words(" ".join(_texts(data)) if search_text is None else search_text)
        terms |= {(field, _encode(word)) for word in set(words)}
        if len(terms) > MAX_TERMS:
            raise ValueError(f"an entry may have at most {MAX_TERMS} fields, list members and different words")
        return terms

    def conditions(self, filter: Document, text: str | None) -> list[Condition]:
        found = [each for path, wanted in _leaves(filter, operators=True) for each in self._read(path, wanted)]
        if text is not None:
            words = dict.fromkeys(plain_words(text)) or [""]  # which no entry holds
            found += [Condition(self._field(WORD), (_encode(word),)) for word in words]
        if len(found) > MAX_CONDITIONS:
            raise ValueError(f"a query may have at most {MAX_CONDITIONS} conditions and words")
        return found

    def _read(self, path: str, wanted: Any) -> Iterator[Condition]:
        operators = wanted if isinstance(wanted, dict) and wanted else {"$eq": wanted}
        if bounds := {name: value for name, value in operators.items() if name in BOUNDS}:
            yield _between(self._field(path), bounds)
        for name, value in operators.items():
            if name in ("$eq", "$contains"):
                yield Condition(self._field(path if name == "$eq" else path + MEMBER), (_encode(value),))
            elif name == "$in":
                if not isinstance(value, list) or len(value) > MAX_CHOICES:
                    raise ValueError(f"$in takes a list of at most {MAX_CHOICES} values")
                yield Condition(self._field(path), tuple(map(_encode, value)))
            elif name not in BOUNDS:
                raise ValueError(f"a filter takes $eq, $in, $contains, {', '.join(BOUNDS)}; not {name}")

    def _field(self, path: str) -> int:
        return int.from_bytes(hashlib.blake2b(_bytes(self._prefix + path), digest_size=8).digest(), signed=True)


def _between(field: int, bounds: dict[str, Any]) -> Condition:
    kinds = {_encode(value)[:1] for value in bounds.values()}
    if kinds not in ({b"n"}, {b"s"}):
        raise ValueError(f"{', '.join(BOUNDS)} compare numbers with numbers, or text with text")
    low = kinds.pop()
    high = bytes([low[0] + 1])
    for name, value in bounds.items():
        edge = _encode(value) + (b"\0" if name in ("$gt", "$lte") else b"")
        low, high = (max(low, edge), high) if name.startswith("$g") else (low, min(high, edge))
    return Condition(field, None, low, high)


def _leaves(document: Document, prefix: str = "", operators: bool = False) -> Iterator[tuple[str, Any]]:
    for key, value in document.items():
        if operators and key.startswith("$"):
            raise ValueError(f"a filter's keys are fields' names, and {key} is not one")
        if isinstance(value, dict) and value and not (operators and any(name.startswith("$") for name in value)):
            yield from _leaves(value, f"{prefix}{key}.", operators)
        else:
            yield prefix + key, value


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _texts(member)
    elif isinstance(value, str):
        yield value


def _encode(value: Any) -> bytes:
    """Bytes that sort as the values do, among numbers and among texts."""
    if isinstance(value, float) or (type(value) is int and abs(value) < 1 << 110):
        (bits,) = struct.unpack(">Q", struct.pack(">d", value + 0.0))
        rounding = int(value) - int(float(value))  # of an integer too long for a float
        return b"n" + struct.pack(">QQ", bits ^ (-1 if value < 0 else 1 << 63) % (1 << 64), rounding + (1 << 63))
    raw = b"s" + _bytes(value) if isinstance(value, str) else b"j" + json.dumps(value, sort_keys=True).encode()
    return raw if len(raw) <= ORDERED_BYTES else raw[:ORDERED_BYTES] + hashlib.blake2b(raw, digest_size=16).digest()


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
