"""Reads a list of recordings and what was said in each, from a spreadsheet's CSV or from JSON Lines."""

import csv
import hashlib
import io
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any
from unicodedata import normalize

import charset_normalizer

from ringfence import RingfenceError
from ringfence.api.actions import Expect
from ringfence.api.call import Call
from ringfence.common.words import plain_words

COLUMNS = {
    "file": ("file", "filename", "path", "filepath", "audio", "audiofile", "audiofilepath", "recording"),
    "phrases": ("phrases", "phrase", "expect", "expected"),
    "transcript": ("transcript", "transcription", "text", "sentence"),
    "kind": ("kind", "category"),
    "speaker": ("speaker", "speakerid"),
    "expecting": ("expecting",),
}
NO_KIND = "other"
DELIMITERS = ",;\t|"
MAX_TITLE_LINES = 50
Row = list[tuple[str, Any]]  # each value with its column's name


@dataclass(frozen=True)
class Label:
    name: str
    path: Path
    phrases: tuple[str, ...]  # each must arrive
    transcript: str  # if there are no phrases, this must arrive and nothing else
    kind: str
    speaker: str
    expecting: Expect | None

    @property
    def is_held_out(self) -> bool:
        """By a hash, so that nobody changes sides when rows are added or sorted."""
        return int.from_bytes(hashlib.sha256(self.speaker.encode()).digest()) % 3 == 0


def read_labels(path: Path, phrases_column: str | None = None) -> list[Label]:
    """`phrases_column` holds the phrases, in the rows that have it."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise RingfenceError(f"Cannot read {path}: {error.strerror}.") from None
    decoded = charset_normalizer.from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if decoded is None or "\0" in (text := str(decoded).removeprefix("\ufeff")):
        raise RingfenceError(f"{path} is not text. Save the labels as CSV or JSON Lines, in UTF-8.")
    is_json = path.suffix.lower() in (".json", ".jsonl") or re.match(r"\s*(\[\s*)?\{", text)
    rows = list(_json_rows(path, text) if is_json else _csv_rows(path, text))
    if not rows:
        raise RingfenceError(f"{path} lists no recordings.")
    if phrases_column and not any(_key(name) == _key(phrases_column) for _, row in rows for name, _ in row):
        raise RingfenceError(f"{path} has no column named {phrases_column!r}.")
    labels = []
    for place, row in rows:
        try:
            labels.append(_label(path.parent, row, phrases_column))
        except ValueError as error:
            raise RingfenceError(f"{path}, {place}: {error}.") from None
    return labels


def parse_expectation(text: str) -> Expect:
    """The name of one of a call's `expect_…` methods, and its argument: "digits 6", "one of up | down"."""
    names = [name.removeprefix("expect_").replace("_", " ") for name in vars(Call) if name.startswith("expect_")]
    plain = text.strip().lower().removeprefix("expect_").replace("_", " ")
    if (name := next(filter(plain.startswith, names), None)) is None:
        raise ValueError(f"{text!r} is not one of: {', '.join(names)}")
    rest, asked = plain.removeprefix(name).strip(" :()"), list[Any]()
    arguments = [int(rest) if rest.isdecimal() else _phrases(rest)] if rest else []
    try:
        getattr(Call("", None, None, {}, asked.append), f"expect_{name.replace(' ', '_')}")(*arguments)
    except TypeError:
        raise ValueError(f'{text!r} should look like "digits 6", "one of up | down" or "yes or no"') from None
    return next(each for each in asked if isinstance(each, Expect))


def _json_rows(path: Path, text: str) -> Iterator[tuple[str, Row]]:
    is_array = text.lstrip().startswith("[")
    for number, line in enumerate([text] if is_array else io.StringIO(text, newline=None), 1):
        try:
            value = json.loads(line, parse_int=str, parse_float=str) if line.strip() else []
        except json.JSONDecodeError as error:
            raise RingfenceError(f"{path}, line {error.lineno if is_array else number}: not JSON.") from None
        for index, row in enumerate(value if isinstance(value, list) else [value], 1):
            place = f"entry {index}" if is_array else f"line {number}"
            if not isinstance(row, dict):
                raise RingfenceError(f"{path}, {place}: expected a JSON object.")
            yield place, list(row.items())


def _csv_rows(path: Path, text: str) -> Iterator[tuple[str, Row]]:
    lines = io.StringIO(text, newline=None).readlines()
    start, delimiter, header = _find_header(path, lines)
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    place = f"line {start + 1}"
    try:
        for row in reader:
            if "".join(row[len(header) :]).strip():
                raise RingfenceError(f"{path}, {place}: too many cells. Quote any that holds {delimiter!r}.")
            if "".join(row).strip() and row != header and not row[0].startswith("# "):
                yield place, list(zip(header, row, strict=False))
            place = f"line {start + reader.line_num + 1}"
    except csv.Error as error:
        raise RingfenceError(f"{path}, {place}: a quotation mark is out of place ({error}).") from None


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """Its line number, delimiter and cells. A title may stand above it."""
    for (number, line), delimiter in product(enumerate(lines[:MAX_TITLE_LINES], 1), DELIMITERS):
        cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True))
        if cells[1:] and set(map(_key, cells)).intersection(COLUMNS["file"]):
            return number, delimiter, cells
    raise RingfenceError(f"{path} needs a header row that names a file column, and a phrases or transcript column.")


def _label(folder: Path, row: Row, phrases_column: str | None) -> Label:
    def values(*names: str) -> list[Any]:
        return [value for wanted in names for name, value in row if _key(name) == wanted and str(value or "").strip()]

    def cell(column: str) -> str:
        return str(next(iter(values(*COLUMNS[column])), "")).strip()

    if not (name := cell("file").replace("\\", "/")):
        raise ValueError("it names no file")
    listed = values(_key(phrases_column)) if phrases_column else []
    phrases = [phrase for value in listed or values(*COLUMNS["phrases"]) for phrase in _phrases(value)]
    phrases, transcript = list(map(_checked, phrases)), _checked(cell("transcript"))
    if not (phrases or plain_words(transcript)):
        raise ValueError(f"{name} has no phrases and no transcript")
    spellings = (name, normalize("NFC", name), normalize("NFD", name))  # a Mac may store an accent apart
    if (path := next(filter(os.path.isfile, (folder / each for each in spellings)), None)) is None:
        raise ValueError(f"there is no recording {folder / name}")
    expecting = parse_expectation(cell("expecting")) if cell("expecting") else None
    kind, speaker = cell("kind").lower() or NO_KIND, cell("speaker").lower() or name
    return Label(name, path, tuple(phrases), transcript, kind, speaker, expecting)


def _phrases(value: object) -> list[str]:
    """A cell may also hold a list as a program printed it."""
    if isinstance(value, dict):
        value = list(value.values())
    parts = value if isinstance(value, list) else re.split(r"""[|;\n]|["'], *["']""", str(value))
    return [phrase for part in parts if plain_words(phrase := str(part or "").strip().strip("[]\"'"))]


def _checked(text: str) -> str:
    if re.fullmatch(r"\d([.,]\d+)?[eE]\+?\d+", text):
        raise ValueError(f"a spreadsheet has rounded a number to {text}. Format the column as text, and enter it again")
    return re.sub(r"^(\d+)\.0$", r"\1", text)


def _key(name: str) -> str:
    return "".join(plain_words(name))
