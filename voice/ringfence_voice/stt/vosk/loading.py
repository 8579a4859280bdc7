"""Loading a model with our own settings and graph. Vosk reads only from one folder, so it gets one of links."""

import hashlib
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..protocol import Vocabulary
from .graph import graph_with
from .host import HUNG_AFTER_S, DecoderDied, DecoderHung, DecoderProcess, Host

GRAPH, SEARCH, FEATURES = "graph/Gr.fst", "conf/model.conf", "conf/mfcc.conf"
FEWER_HYPOTHESES = b"\n--min-active=50\n"  # keeping 200 that the beam rules out costs a quarter more
SMALL_MODELS_SEARCH = b"--max-active=3000\n", b"--max-active=1500\n"  # hears as well, for a tenth less
MORE_ALTERNATIVES = b"--lattice-beam=3.0\n"  # than a small model keeps by itself
NO_DITHER = b"\n--dither=0\n"  # its own is random, so one recording could give two transcripts
FIRST_LOAD_WITHIN_S = 600.0
REMEMBERED_WORDS = 20_000


class Model:
    """A model in the Vosk host. Raises DecoderDied if it cannot be loaded."""

    def __init__(self, folder: Path, vocabulary: Vocabulary) -> None:
        self.host = Host.shared or Host()
        self._folder, self._vocabulary = folder.absolute(), vocabulary
        self._name = hashlib.sha256(ascii((folder.resolve(), vocabulary)).encode()).hexdigest()
        began = time.monotonic()
        self._dictionary = self._load(FIRST_LOAD_WITHIN_S)  # the process that looks words up
        self._patience = HUNG_AFTER_S + 3 * (time.monotonic() - began)  # the host may be loading it again
        self._looking_up = threading.Lock()
        self._known: dict[str, bool] = {}

    def _load(self, within: float) -> DecoderProcess:
        with _prepared(self._folder, self._vocabulary) as (folder, self.has_vocabulary):
            if process := self.host.fork(self._name, folder, within):
                return process
        raise DecoderDied

    def fork(self) -> DecoderProcess:
        with suppress(DecoderDied, DecoderHung):  # the host's, and the next try starts another
            if process := self.host.fork(self._name, within=self._patience):
                return process
        return self._load(self._patience)

    def knows(self, word: str) -> bool:
        with self._looking_up:
            if word not in self._known:
                if len(self._known) >= REMEMBERED_WORDS:
                    self._known.clear()
                if not self._dictionary.is_alive:
                    self._dictionary = self.fork()
                self._known[word] = self._dictionary.ask("knows", word.encode(errors="replace").decode())
            return self._known[word]


@contextmanager
def _prepared(folder: Path, vocabulary: Vocabulary) -> Iterator[tuple[Path, bool]]:
    """The folder to load, and whether it has the vocabulary."""
    if not ((folder / SEARCH).is_file() and (folder / FEATURES).is_file()):
        yield folder, False
        return
    with tempfile.TemporaryDirectory() as name:
        copy = Path(name)
        graph = graph_with(folder / GRAPH, vocabulary, copy) if (folder / GRAPH).is_file() else None
        settings = {SEARCH: FEWER_HYPOTHESES + MORE_ALTERNATIVES * bool(graph), FEATURES: NO_DITHER}
        for path in (*folder.glob("*"), *folder.glob("conf/*"), *folder.glob("graph/*")):
            part = str(path.relative_to(folder))
            if part in ("conf", "graph"):
                (copy / part).mkdir()
            elif part in settings:
                (copy / part).write_bytes(path.read_bytes().replace(*SMALL_MODELS_SEARCH) + settings[part])
            else:
                (copy / part).symlink_to(graph if graph and part == GRAPH else path.resolve())
        yield copy, graph is not None
