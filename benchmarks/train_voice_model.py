"""Fits listening/voice_model.npz: python benchmarks/train_voice_model.py CORPUS, with the `fit` extra.

CORPUS is a set as corpus.py describes, with a folder `sounds` of recordings that hold no speech. The weights in the
package were fitted on part of CMU AN4, Picovoice's speech-to-intent benchmark (Apache 2.0), Sakshee5's alphanumeric
audio dataset (MIT) and ESC-10 (Karol Piczak, CC BY 3.0), with synthesized speech and rooms. Frames are labelled by
their level before any noise is added.
"""

import argparse
from contextlib import closing
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
from corpus import SPEECH_RMS, load_clips
from rooms import RATE, Rooms

from ringfence_voice.audio.files import read_audio
from ringfence_voice.audio.pcm import FRAME_S, from_ulaw, resample, to_pcm, to_samples, to_ulaw
from ringfence_voice.listening.voice_model import BAND_EDGES, WEIGHTS_FILE, features
from ringfence_voice.tts.pyttsx3.engine import Pyttsx3

HOP, SECONDS, UNITS, BATCH = round(RATE * FRAME_S), 6.4, 64, 32
SENTENCES = (
    "Yes.|No.|Stop.|Six.|Is it 55 or 60?|S, M, I, T, H.|Who should I ask for?|Please move my visit to Thursday."
).split("|")
VOICES = ("en-us", "en-gb", "de", "es", "fr-fr", "hi")


def read(path: Path) -> np.ndarray:
    return to_samples(b"".join(read_audio(path, RATE)))


def synthesized(voice: str) -> list[np.ndarray]:
    with closing(Pyttsx3(voice)) as engine:
        said = [to_samples(b"".join(engine.synthesize(each))) for each in SENTENCES]
        return [resample(each, engine.sample_rate, RATE) for each in said]


def levels(sound: np.ndarray) -> np.ndarray:
    return 10 * np.log10((sound[: len(sound) // HOP * HOP].reshape(-1, HOP) ** 2).mean(axis=1) + 1e-9)


def at_level(sound: np.ndarray, decibels: float) -> np.ndarray:
    """Scaled so that its loudest 120 ms is this far above that of nominal speech."""
    peak = np.convolve(10 ** (levels(sound) / 10), np.ones(6) / 6).max()
    return sound * 2 * SPEECH_RMS * 10 ** (decibels / 20) / np.sqrt(peak)


def example(rooms: Rooms, speech: list[np.ndarray], beds: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    random, voice = rooms.random, np.zeros(rooms.size)
    at = round(random.uniform(-1, 6) * RATE)
    while at < rooms.size:
        said = rooms.at_speed(rooms.pick(speech), 0.82, 1.25)
        rooms.add(voice, said * rooms.between(0.6, 1.4), at)
        at += len(said) + round(rooms.between(0.2, 4) * RATE)
    level = levels(voice)
    is_voice = level > max(level.max() - 32, -30)
    is_voice = np.convolve(is_voice, np.ones(3))[:-2] > 0  # held over the gaps within a word
    voice = rooms.reverberant(voice, rooms.between(0.05, 0.8)) if random.random() < 0.4 else voice
    track = at_level(rooms.coloured(voice, 4), 0) * is_voice.any()
    for _ in range(rooms.pick([0, 1, 1, 1, 2, 2, 3])):
        bed, loudest_db = rooms.pick(beds)
        bed = at_level(rooms.coloured(np.roll(bed, random.integers(rooms.size)), 4), random.uniform(-26, loudest_db))
        if random.random() < 0.25:
            bed[: random.integers(rooms.size)] = 0
        track += bed
    track *= 10 ** (np.clip(random.normal(-2, 8), -28, 10) / 20)
    if random.random() < 0.4:  # a phone line's high-pass filter
        hertz = np.fft.rfftfreq(rooms.size, 1 / RATE)
        track = np.fft.irfft(np.fft.rfft(track) / np.sqrt(1 + (rooms.between(100, 350) / (hertz + 1)) ** 8))
    pcm = to_pcm(track + random.normal(0, rooms.between(0.1, 40), rooms.size))
    track = to_samples(from_ulaw(to_ulaw(pcm)) if random.random() < 0.5 else pcm)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(track, (HOP, 0)), 2 * HOP)[::HOP]
    return features(windows).astype(np.float16), is_voice


def log_odds(weights: dict, bands: jax.Array) -> jax.Array:
    """What VoiceModel.chance does, for a batch of whole examples."""

    def step(state: jax.Array, new: jax.Array) -> tuple[jax.Array, jax.Array]:
        old = state @ weights["state"]
        gates = 0.5 + 0.5 * jnp.tanh(new[:, UNITS:] + old[:, UNITS:])
        state += gates[:, :UNITS] * (jnp.tanh(new[:, :UNITS] + gates[:, UNITS:] * old[:, :UNITS]) - state)
        return state, state

    hidden = jax.nn.relu(bands.swapaxes(0, 1) @ weights["bands"] + weights["bands_bias"])
    _, states = jax.lax.scan(step, jnp.zeros((len(bands), UNITS)), hidden @ weights["hidden"] + weights["hidden_bias"])
    return (states @ weights["out"] + weights["out_bias"]).T


def fit(bands: np.ndarray, labels: np.ndarray, steps: int) -> dict:
    random = np.random.default_rng(0)
    shapes = {"bands": (len(BAND_EDGES) - 1, 96), "hidden": (96, 3 * UNITS), "state": (UNITS, 3 * UNITS)}
    shapes["out"] = (UNITS,)
    weights = {name: jnp.array(random.normal(0, shape[0] ** -0.5, shape)) for name, shape in shapes.items()}
    weights |= {f"{name}_bias": jnp.zeros(shapes[name][1:]) for name in ("bands", "hidden", "out")}
    schedule = optax.warmup_cosine_decay_schedule(0, 5e-3, 50, steps)
    optimizer = optax.chain(optax.clip_by_global_norm(0.5), optax.adamw(schedule, weight_decay=0.05))

    @jax.jit
    def improve(weights: dict, state: object, bands: jax.Array, labels: jax.Array) -> tuple:
        def loss(weights: dict) -> jax.Array:
            # To miss speech is worse than to listen to noise.
            return (optax.sigmoid_binary_cross_entropy(log_odds(weights, bands), labels) * (1 + labels)).mean()

        value, gradient = jax.value_and_grad(loss)(weights)
        updates, state = optimizer.update(gradient, state, weights)
        return optax.apply_updates(weights, updates), state, value

    state, losses = optimizer.init(weights), []
    for step in range(1, steps + 1):
        batch = random.integers(len(bands), size=BATCH)
        weights, state, loss = improve(weights, state, bands[batch].astype("f"), labels[batch].astype("f"))
        losses.append(float(loss))
        if step % 500 == 0:
            print(f"step {step}: loss {np.mean(losses[-500:]):.3f}", flush=True)
    return weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--examples", type=int, default=10000)
    parser.add_argument("--steps", type=int, default=5000)
    args = parser.parse_args()
    speech = [
        read(clip.path)[int(clip.start * RATE) : int((clip.end + 0.05) * RATE)] for clip in load_clips(args.corpus)
    ]
    speech = [each for each in speech if np.ptp(np.percentile(levels(each), [3, 100])) > 25 or len(each) < RATE]
    speech = [at_level(each, 0) for each in speech + [said for voice in VOICES for said in synthesized(voice)]]
    rooms = Rooms(speech, [read(path) for path in sorted((args.corpus / "sounds").iterdir())], SECONDS, seed=0)
    kinds = {rooms.hiss: -4, rooms.clatter: 4, rooms.music: 0, rooms.babble: -7, rooms.recorded: 6}
    beds = [(make().astype(np.float32), loudest_db) for make, loudest_db in kinds.items() for _ in range(400)]
    bands, labels = map(np.array, zip(*(example(rooms, speech, beds) for _ in range(args.examples)), strict=True))
    weights = fit(bands, labels, args.steps)
    np.savez(WEIGHTS_FILE, **{name: np.asarray(value, np.float16) for name, value in weights.items()})


if __name__ == "__main__":
    main()
