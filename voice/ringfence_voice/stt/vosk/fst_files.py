"""Reading a Vosk model's language model, and writing one back with more paths in it.

Small models ship it in OpenFst's packed "ngram" format, which no wheel for all platforms can read. Vosk also loads the
"const" format, which is two plain arrays.
"""

import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

MAGIC = 0x7EB2FDD6
HEADER = struct.Struct("<iiQqqq")  # version, flags, properties, start, states, arcs
BOTH_SYMBOL_TABLES, OUTPUT_SYMBOLS = 3, 2
SORTED_ACCEPTOR = 0x5001_0001
ARC = np.dtype([("word", "<i4"), ("output", "<i4"), ("cost", "<f4"), ("target", "<i4")])
STATE = np.dtype([("final", "<f4"), ("first", "<u4"), ("arcs", "<u4"), ("blank_in", "<u4"), ("blank_out", "<u4")])
NO_CONTEXT, START = 0, 1
Array = npt.NDArray[Any]


class Arc(NamedTuple):
    source: int
    word: int  # 0 for none
    cost: float  # minus the natural logarithm of a probability
    target: int


class UnknownFormat(ValueError):
    pass


@dataclass(frozen=True)
class LanguageModel:
    """An n-gram acceptor. Each state is a context, and its arc with no word backs off to a shorter one."""

    words: dict[str, int]
    symbol_table: bytes
    sources: Array  # of each arc, in order
    arcs: Array
    finals: Array
    after_word: dict[int, int]  # the state whose context is that word alone


def read_language_model(path: Path) -> LanguageModel:
    file = _Reader(path.read_bytes())
    if file.unpack("<i") != (MAGIC,) or (file.text(), file.text()) != (b"ngram", b"standard"):
        raise UnknownFormat
    if file.unpack(HEADER.format)[1] != BOTH_SYMBOL_TABLES:
        raise UnknownFormat
    words, table = file.symbols()
    file.offset += len(table)  # an acceptor's two tables are the same
    states, futures, finals = file.unpack("<3Q")
    tree, fan_out, is_final = file.bits(2 * states + 1), file.bits(futures + states + 1), file.bits(states)
    context_words, future_words = file.array("<i4", states + 1)[:-1], file.array("<i4", futures)
    backoff_costs, final_costs = file.array("<f4", states + 1)[:-1], np.full(states, np.inf, np.float32)
    final_costs[is_final] = file.array("<f4", finals)
    parents, sources = _owners(tree), _owners(fan_out)
    arcs = np.zeros(futures, ARC)
    arcs["word"], arcs["output"], arcs["cost"] = future_words, future_words, file.array("<f4", futures)
    arcs["target"] = _targets(parents, context_words, sources, future_words)
    backoffs = np.zeros(states - 1, ARC)
    backoffs["cost"], backoffs["target"] = backoff_costs[1:], parents[1:]
    sources, arcs = _merged(sources, arcs, np.arange(1, states, dtype=np.int32), backoffs)
    shortest = np.flatnonzero(parents == NO_CONTEXT)
    after_word = dict(zip(context_words[shortest].tolist(), shortest.tolist(), strict=True))
    return LanguageModel(words, table, sources, arcs, final_costs, after_word)


def write_with(model: LanguageModel, more_arcs: Iterable[Arc], more_finals: Sequence[float], path: Path) -> None:
    """The new states are numbered on from the model's, and `more_finals` is the cost of ending in each."""
    rows = sorted(more_arcs)
    added = np.array([(arc.word, arc.word, arc.cost, arc.target) for arc in rows], ARC)
    sources, arcs = _merged(model.sources, model.arcs, np.array([arc.source for arc in rows], np.int32), added)
    states = np.zeros(len(model.finals) + len(more_finals), STATE)
    states["final"] = np.concatenate([model.finals, more_finals])
    states["arcs"] = np.bincount(sources, minlength=len(states))
    states["first"] = np.cumsum(states["arcs"]) - states["arcs"]
    states["blank_in"] = states["blank_out"] = np.bincount(sources[arcs["word"] == 0], minlength=len(states))
    with path.open("wb") as file:
        file.write(struct.pack("<ii5si8s", MAGIC, 5, b"const", 8, b"standard"))
        file.write(HEADER.pack(2, OUTPUT_SYMBOLS, SORTED_ACCEPTOR, START, len(states), len(arcs)) + model.symbol_table)
        states.tofile(file)
        arcs.tofile(file)


def _owners(bits: Array) -> Array:
    """Each state has a 1 for every child or arc, and then a 0. This is the state that each 1 belongs to."""
    ones = np.flatnonzero(bits)
    return (ones - np.arange(len(ones)) - 1).astype(np.int32)


def _targets(parents: Array, context_words: Array, sources: Array, words: Array) -> Array:
    """The longest known context of each arc's word and those before it. The tree has the latest word at its top."""
    children, targets = _keys(parents, context_words)[1:], np.zeros(len(words), np.int32)
    live, states = np.arange(len(words)), np.arange(len(parents))
    used = np.zeros_like(states)  # for each state, the ancestor down to which its context has been matched
    while len(live):
        wanted = _keys(targets[live], words)
        places = np.searchsorted(children, wanted).clip(max=len(children) - 1)
        found = children[places] == wanted
        targets[live[found]] = places[found] + 1
        live = live[found & (used != states)[sources[live]]]
        below = states
        while (is_deep := (parents[below] != used) & (below != used)).any():
            below = np.where(is_deep, parents[below], below)
        used, words = below, context_words[below[sources[live]]]
    return targets


def _keys(states: Array, words: Array) -> Array:
    return np.asarray(states.astype(np.int64) << 32 | words)


def _merged(sources: Array, arcs: Array, more_sources: Array, more_arcs: Array) -> tuple[Array, Array]:
    places = np.searchsorted(_keys(sources, arcs["word"]), _keys(more_sources, more_arcs["word"]))
    return np.insert(sources, places, more_sources), np.insert(arcs.view("V16"), places, more_arcs.view("V16")).view(
        ARC
    )


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._data, self.offset = data, 0

    def unpack(self, layout: str) -> tuple[Any, ...]:
        self.offset += (size := struct.calcsize(layout))
        return struct.unpack_from(layout, self._data, self.offset - size)

    def text(self) -> bytes:
        return bytes(self.unpack(f"{self.unpack('<i')[0]}s")[0])

    def array(self, kind: str, count: int) -> Array:
        values = np.frombuffer(self._data, kind, count, self.offset)
        self.offset += values.nbytes
        return values

    def bits(self, count: int) -> Array:
        return np.unpackbits(self.array("u1", -(-count // 64) * 8), count=count, bitorder="little").astype(bool)

    def symbols(self) -> tuple[dict[str, int], bytes]:
        start, words, data = self.offset, {}, self._data
        self.unpack("<i"), self.text()
        count, at = self.unpack("<qq")[1], self.offset
        for _ in range(count):
            end = at + 4 + int.from_bytes(data[at : at + 4], "little")
            words[data[at + 4 : end].decode()] = int.from_bytes(data[end : end + 8], "little")
            at = end + 8
        self.offset = at
        return words, data[start:at]
