"""English recognition with Moonshine, a whole utterance at a time."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from ringfence import RingfenceError
from ringfence.api.actions import Expect

from ..audio.pcm import WIDEBAND, Samples, to_samples
from ..common.cores import usable_cores
from ..common.downloads import fetch
from ..common.onnx_sessions import open_session
from ..language.english.number_words import DIGITS
from .protocol import BatchRecognizer, Transcript, Word

TINY, BASE = "onnx-community/moonshine-tiny-ONNX", "onnx-community/moonshine-base-ONNX"
FILES = ("onnx/encoder_model_quantized.onnx", "onnx/decoder_model_merged_quantized.onnx", "tokenizer.json")
START, END = 1, 2
SPACE = "▁"
MAX_TOKENS_PER_S = 10  # it can fall into repeating itself
LONGEST_S = 20
MARGIN = WIDEBAND // 8  # with more silence than this at the ends, it may hear nothing
OPENING_BONUS, BONUS = 1.5, 3.0  # in logits, for a token that begins a word of the vocabulary, or goes on with one
Continuations = dict[str, list[int]]  # the tokens that may follow each start of a word


class Moonshine(BatchRecognizer):
    core_share = 0.06
    reads_every_pause = True

    def __init__(self, folder: Path | None = None, model: str = TINY) -> None:
        paths = [folder / name if folder else fetch(model, name) for name in FILES]
        if missing := [str(path) for path in paths if not path.is_file()]:
            raise RingfenceError(f"The Moonshine model lacks {', '.join(missing)}. See huggingface.co/{model}.")
        self.threads = usable_cores()
        self._encoder, self._decoder = open_session(paths[0]), open_session(paths[1])
        vocabulary = json.loads(paths[2].read_bytes())["model"]["vocab"]
        self._pieces: dict[int, str] = {number: piece for piece, number in vocabulary.items() if number > END}
        self._sounding: dict[str, list[int]] = defaultdict(list)
        for number, piece in self._pieces.items():
            self._sounding[_sound_of(piece)].append(number)
        self._continuations = lru_cache(4)(self._continuations_of)
        self._empty_cache = {
            each.name: np.zeros((0, each.shape[1], 1, each.shape[3]), np.float32)
            for each in self._decoder.get_inputs()
            if each.name.startswith("past_key_values")
        }

    def transcribe(self, pcm: bytes, expect: Expect = Expect()) -> Transcript:  # noqa: B008
        samples = to_samples(pcm)
        samples /= max(float(np.abs(samples).max()) * 2, 1)
        loud = np.flatnonzero(np.abs(samples) >= np.abs(samples).max() / 20)
        samples = samples[max(loud[0] - MARGIN, 0) : loud[-1] + MARGIN]
        is_dictated = bool(expect.kind or expect.digits)
        favoured = self._continuations(() if is_dictated else tuple(expect.vocabulary))
        parts = np.array_split(samples, len(samples) // (LONGEST_S * WIDEBAND) + 1)
        words = _words([token for part in parts for token in self._decode(part, favoured, is_dictated)])
        confidence = fmean(word.confidence for word in words) if words else 0.0
        return Transcript(" ".join(word.text for word in words), confidence, words=words)

    def _decode(self, samples: Samples, favoured: Continuations, is_dictated: bool) -> list[tuple[str, float]]:
        """Pieces of words, each with its confidence."""
        inputs = dict(self._empty_cache)
        (inputs["encoder_hidden_states"],) = self._encoder.run(None, {"input_values": samples[None]})
        tokens: list[tuple[str, float]] = []
        token, word = START, ""
        for step in range(len(samples) * MAX_TOKENS_PER_S // WIDEBAND + 3):
            step_inputs = {"input_ids": np.array([[token]]), "use_cache_branch": np.array([step > 0])}
            logits, *cache = self._decoder.run(None, inputs | step_inputs)
            scores = logits[0, -1]
            if is_dictated and not step:  # it often takes slow letters or digits for no speech at all
                scores[END] = -np.inf
            if scores.argmax() == END:
                return tokens
            scores[favoured.get("", [])] += OPENING_BONUS
            scores[favoured.get(word, []) if word else []] += BONUS
            token = int(scores.argmax())
            piece = self._pieces.get(token, "")
            word = (piece if piece.startswith(SPACE) else word + piece).lower()
            tokens.append((piece, self._confidence(piece, scores)))
            inputs |= {
                name: new for name, new in zip(self._empty_cache, cache, strict=True) if not step or "decoder" in name
            }
        return [(piece, 0.0) for piece, _ in tokens]  # it never came to an end

    def _confidence(self, piece: str, scores: NDArray[np.float32]) -> float:
        """Doubt over how to write a thing, as "4" or as "Four" or after a hyphen, is no doubt over what was said."""
        if not (sound := _sound_of(piece)):
            return 1.0
        chances = np.exp(scores - scores.max())
        chances[self._sounding[""]] = 0
        return float(chances[self._sounding[sound]].sum() / chances.sum())

    def _continuations_of(self, phrases: Sequence[str]) -> Continuations:
        found: dict[str, set[int]] = defaultdict(set)
        for word in {SPACE + word for phrase in phrases for word in re.findall(r"[a-z']+", phrase.lower())}:
            for start in range(len(word)):
                for part in (word[start:end] for end in range(max(start + 1, 2), len(word) + 1)):
                    alike = self._sounding.get(_sound_of(part), ())
                    found[word[:start]].update(each for each in alike if self._pieces[each].lower() == part)
        return {start: list(tokens) for start, tokens in found.items()}


def _sound_of(piece: str) -> str:
    letters = re.sub(r"[\W_]", "", piece.lower())
    return str(DIGITS.index(letters)) if letters in DIGITS else letters


def _words(tokens: Sequence[tuple[str, float]]) -> list[Word]:
    groups: list[list[tuple[str, float]]] = [[]]
    for piece, confidence in tokens:
        groups += [[]] * piece.startswith(SPACE)
        groups[-1].append((piece.replace(SPACE, ""), confidence))
    texts = (_decoded("".join(piece for piece, _ in group)) for group in groups)
    return [
        Word(text, confidence=min(confidence for _, confidence in group))
        for text, group in zip(texts, groups, strict=True)
        if text
    ]


def _decoded(pieces: str) -> str:
    """Characters outside the vocabulary come as their UTF-8 bytes."""
    return re.sub(rb"<0x(..)>", lambda byte: bytes.fromhex(byte[1].decode()), pieces.encode()).decode(errors="ignore")
