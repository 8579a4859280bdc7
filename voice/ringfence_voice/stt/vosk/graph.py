"""The language model that Vosk searches: its own, with the agent's vocabulary laid into it. Each is built once."""

import contextlib
import hashlib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from ...common.downloads import cache_folder
from ...language import spoken_words
from ...language.spoken_words import known_stretches
from ..protocol import Vocabulary
from . import english_patterns, fst_files, paths
from .fst_files import UnknownFormat, read_language_model, write_with

ONLY_IN_ENGLISH = ("eighteen", "although", "wouldn't", "thursday", "daughter", "bought", "themselves", "neither")
MAX_TERM_WORDS = 3  # an example so short is a name or a term, and may come in any sentence
KEPT_GRAPHS = 8  # each takes about 40 MB


def graph_with(original: Path, vocabulary: Vocabulary, scratch: Path) -> Path | None:
    """None if the model's format does not allow it. It is built in `scratch` if the cache cannot be written."""
    stat, sources = (
        original.stat(),
        (Path(str(each.__file__)) for each in (english_patterns, fst_files, paths, spoken_words)),
    )
    recipe = [repr((original.resolve(), stat.st_size, stat.st_mtime, vocabulary)).encode(errors="replace")]
    digest = hashlib.sha256(b"".join([*recipe, *map(Path.read_bytes, (Path(__file__), *sources))])).hexdigest()
    cached = cache_folder().resolve() / "graphs" / f"{digest[:32]}.fst"
    try:
        if not cached.is_file():
            cached.parent.mkdir(parents=True, exist_ok=True)
            _forget_old(cached.parent)
            _build(original, vocabulary, draft := cached.with_suffix(f".{os.getpid()}"))
            draft.replace(cached)
        with contextlib.suppress(OSError):
            cached.touch()
        return cached
    except UnknownFormat:
        return None
    except OSError:
        with contextlib.suppress(UnknownFormat):
            return _build(original, vocabulary, scratch / "graph.fst")
        return None


def _build(original: Path, vocabulary: Vocabulary, path: Path) -> Path:
    general = read_language_model(original)
    knows, added = general.words.__contains__, paths.Paths(general)

    def whole(phrases: Iterable[list[Sequence[str]]]) -> list[Sequence[str]]:
        return [stretches[0] for stretches in phrases if len(stretches) == 1 and stretches[0]]

    examples = [known_stretches(each, knows) for each in vocabulary.examples]
    added.add_examples(stretch for stretches in examples for stretch in stretches if stretch)
    added.add_keywords([each for each in whole(examples) if len(each) <= MAX_TERM_WORDS])
    added.add_keywords(whole(known_stretches(each, knows) for each in vocabulary.keywords))
    if all(map(knows, ONLY_IN_ENGLISH)):
        for steps, exits in english_patterns.PATTERNS:
            added.add_pattern(steps, exits)
    write_with(general, added.arcs, added.finals, path)
    return path


def _forget_old(folder: Path) -> None:
    with contextlib.suppress(FileNotFoundError):  # another process got there first
        for old in sorted(folder.iterdir(), key=os.path.getmtime)[:-KEPT_GRAPHS]:
            old.unlink()
