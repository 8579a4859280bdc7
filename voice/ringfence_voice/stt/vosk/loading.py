"""Loading a model with our own settings and graph. Vosk reads only from one folder, so it gets one of links."""

import tempfile
from pathlib import Path
from typing import Any

import vosk

from ..protocol import Vocabulary
from .graph import graph_with

GRAPH, SEARCH, FEATURES = "graph/Gr.fst", "conf/model.conf", "conf/mfcc.conf"
FEWER_HYPOTHESES = b"\n--min-active=50\n"  # keeping 200 that the beam rules out costs a quarter more
MORE_ALTERNATIVES = b"--lattice-beam=3.0\n"  # than a small model keeps by itself
NO_DITHER = b"\n--dither=0\n"  # its own is random, so one recording could give two transcripts


def load_model(folder: Path, vocabulary: Vocabulary) -> tuple[Any, bool]:
    """The model, and whether it has the vocabulary."""
    if not ((folder / SEARCH).is_file() and (folder / FEATURES).is_file()):
        return vosk.Model(str(folder)), False
    with tempfile.TemporaryDirectory() as name:
        copy = Path(name)
        graph = graph_with(folder / GRAPH, vocabulary, copy) if (folder / GRAPH).is_file() else None
        settings = {SEARCH: FEWER_HYPOTHESES + MORE_ALTERNATIVES * bool(graph), FEATURES: NO_DITHER}
        for path in (*folder.glob("*"), *folder.glob("conf/*"), *folder.glob("graph/*")):
            part = str(path.relative_to(folder))
            if part in ("conf", "graph"):
                (copy / part).mkdir()
            elif part in settings:
                (copy / part).write_bytes(path.read_bytes() + settings[part])
            else:
                (copy / part).symlink_to(graph if graph and part == GRAPH else path.resolve())
        return vosk.Model(name), graph is not None
