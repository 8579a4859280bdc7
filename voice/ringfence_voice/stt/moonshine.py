"""English recognition with Moonshine, a whole utterance at a time."""

import json
import re
from pathlib import Path

import numpy as np

from ringfence import RingfenceError

from ..audio.pcm import WIDEBAND, Samples, to_samples
from ..common.cores import usable_cores
from ..common.downloads import fetch
from ..common.onnx_sessions import open_session
from .protocol import BatchRecognizer, Transcript

DEFAULT_MODEL = "onnx-community/moonshine-tiny-ONNX"
FILES = ("onnx/encoder_model_quantized.onnx", "onnx/decoder_model_merged_quantized.onnx", "tokenizer.json")
START, END = 1, 2
MAX_TOKENS_PER_S = 10  # it can fall into repeating itself
LONGEST_S = 20
MARGIN = WIDEBAND // 8  # with more silence than this at the ends, it may hear nothing


class Moonshine(BatchRecognizer):
    core_share = 0.08

    def __init__(self, folder: Path | None = None) -> None:
        paths = [folder / name if folder else fetch(DEFAULT_MODEL, name) for name in FILES]
        if missing := [str(path) for path in paths if not path.is_file()]:
            raise RingfenceError(f"The Moonshine model lacks {', '.join(missing)}. See huggingface.co/{DEFAULT_MODEL}.")
        self.threads = usable_cores()
        self._encoder, self._decoder = open_session(paths[0]), open_session(paths[1])
        vocabulary = json.loads(paths[2].read_bytes())["model"]["vocab"]
        self._pieces = {number: piece for piece, number in vocabulary.items() if number > END}
        self._empty_cache = {
            each.name: np.zeros((0, each.shape[1], 1, each.shape[3]), np.float32)
            for each in self._decoder.get_inputs()
            if each.name.startswith("past_key_values")
        }

    def transcribe(self, pcm: bytes) -> Transcript:
        samples = to_samples(pcm)
        samples /= max(float(np.abs(samples).max()) * 2, 1)
        loud = np.flatnonzero(np.abs(samples) >= np.abs(samples).max() / 20)
        samples = samples[max(loud[0] - MARGIN, 0) : loud[-1] + MARGIN]
        parts = [self._decode(part) for part in np.array_split(samples, len(samples) // (LONGEST_S * WIDEBAND) + 1)]
        tokens = [token for part in parts for token in part]
        pieces = "".join(self._pieces.get(token, "") for token, _ in tokens).replace("▁", " ")
        # Characters outside the vocabulary come as their UTF-8 bytes.
        text = re.sub(rb"<0x(..)>", lambda byte: bytes.fromhex(byte[1].decode()), pieces.encode())
        confidence = float(np.mean([chance for _, chance in tokens])) if tokens else 0.0
        return Transcript(text.decode(errors="ignore").strip(), confidence)

    def _decode(self, samples: Samples) -> list[tuple[int, float]]:
        inputs = dict(self._empty_cache)
        (inputs["encoder_hidden_states"],) = self._encoder.run(None, {"input_values": samples[None]})
        tokens: list[tuple[int, float]] = []
        token = START
        for step in range(len(samples) * MAX_TOKENS_PER_S // WIDEBAND + 3):
            step_inputs = {"input_ids": np.array([[token]]), "use_cache_branch": np.array([step > 0])}
            logits, *cache = self._decoder.run(None, inputs | step_inputs)
            scores = logits[0, -1]
            if (token := int(scores.argmax())) == END:
                break
            tokens.append((token, 1 / float(np.exp(scores - scores[token]).sum())))
            inputs |= {
                name: new for name, new in zip(self._empty_cache, cache, strict=True) if not step or "decoder" in name
            }
        return tokens
