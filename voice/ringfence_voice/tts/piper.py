"""A natural voice: Piper, from the `piper` extra.

Most of its time goes to the vocoder, which sees only a few frames on each side. So the sentence is planned whole,
which keeps its melody, and the vocoder then runs a piece at a time, which lets it start early.
"""

import hashlib
import json
import os
import re
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ringfence import RingfenceError

from ..audio.pcm import to_pcm
from ..common.downloads import cache_folder, fetch
from ..common.onnx_sessions import open_session

DEFAULT_VOICE = "en_US-ljspeech-medium"
FIRST_FRAMES = 24  # a frame is 12 ms
CONTEXT_FRAMES = 12
CROWDED_S = 1.5


class Piper:
    core_share = 0.03

    def __init__(self, voice: str = "", *, steady: bool = False) -> None:
        """A `steady` voice says a text the same way every time."""
        try:
            from piper import PiperConfig, PiperVoice
        except ImportError:
            raise RingfenceError("Piper is not installed: pip install 'ringfence[piper]'") from None
        model, settings = voice_files(voice or DEFAULT_VOICE)
        front, vocoder = _halves_of(model)
        self._voice = PiperVoice(open_session(front), PiperConfig.from_dict(json.loads(settings.read_bytes())))
        self._vocoder = open_session(vocoder)
        self._speaker = {"sid": np.zeros(1, np.int64)} if len(self._vocoder.get_inputs()) > 1 else {}
        if steady:
            self._voice.config.noise_scale = self._voice.config.noise_w_scale = 0.0
        self._recent: deque[tuple[object, float]] = deque(maxlen=16)
        self.sample_rate = self._voice.config.sample_rate

    def synthesize(self, text: str) -> Iterator[bytes]:
        sentence = object()
        for phonemes in filter(None, self._voice.phonemize(text)):
            crowded = self._is_crowded(sentence)
            frames = np.asarray(self._voice.phoneme_ids_to_audio(self._voice.phonemes_to_ids(phonemes)))
            # Each piece must last until the next is ready, which takes longer on a core that others are using.
            start, size = 0, FIRST_FRAMES * (3 if crowded or self._is_crowded(sentence) else 1)
            while start < frames.shape[1]:
                before = min(start, CONTEXT_FRAMES)
                window = frames[None, :, start - before : start + size + CONTEXT_FRAMES]
                inputs = {self._vocoder.get_inputs()[0].name: window} | self._speaker
                samples = self._vocoder.run(None, inputs)[0].ravel()
                hop = len(samples) // window.shape[2]
                yield to_pcm(samples[before * hop : (before + size) * hop] * 32767)
                start, size = start + size, size if self._is_crowded(sentence) else size * 3

    def _is_crowded(self, sentence: object) -> bool:
        """Whether another sentence was being made a moment ago."""
        now = time.monotonic()
        self._recent.append((sentence, now))
        return any(other is not sentence and at > now - CROWDED_S for other, at in self._recent.copy())


def _halves_of(model: Path) -> tuple[Path, Path]:
    """The voice cut in two at its vocoder, once, and kept."""
    identity = hashlib.sha256(f"{model.resolve()} {model.stat().st_mtime_ns}".encode()).hexdigest()[:12]
    front, vocoder = (
        cache_folder() / "piper" / f"{model.stem}-{identity}-{half}.onnx" for half in ("front", "vocoder")
    )
    if not vocoder.exists():
        import onnx

        try:
            graph = onnx.load(model)
            # By its weights, since an older PyTorch numbered the nodes and did not name them.
            joint = next(node.input[0] for node in graph.graph.node if "dec.conv_pre.weight" in node.input[1:])
        except Exception:  # protobuf's errors, or a graph of another kind
            raise RingfenceError(f"{model} is damaged, or is not a Piper voice.") from None
        graph.graph.value_info.append(
            onnx.helper.make_tensor_value_info(joint, onnx.TensorProto.FLOAT, [1, None, None])
        )
        cutter = onnx.utils.Extractor(graph)
        inputs = [each.name for each in graph.graph.input]
        front.parent.mkdir(parents=True, exist_ok=True)
        for path, ends in ((front, (inputs, [joint])), (vocoder, ([joint, *{"sid"} & {*inputs}], ["output"]))):
            draft = path.with_suffix(f".{os.getpid()}")
            draft.write_bytes(cutter.extract_model(*ends).SerializeToString())
            draft.replace(path)
    return front, vocoder


def voice_files(voice: str) -> tuple[Path, Path]:
    if named := re.fullmatch(r"(([a-z]+)_[A-Z]+)-(\w+)-(\w+)", voice):
        name = f"{named[2]}/{named[1]}/{named[3]}/{named[4]}/{voice}.onnx"
        return fetch("rhasspy/piper-voices", name), fetch("rhasspy/piper-voices", name + ".json")
    if not (Path(voice).is_file() and Path(voice + ".json").is_file()):
        raise RingfenceError(
            f"The Piper voice {voice} is neither a name like {DEFAULT_VOICE} nor an .onnx file with its .json."
        )
    return Path(voice), Path(voice + ".json")
