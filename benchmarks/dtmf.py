"""Measures the DTMF detector: false keys in recordings, wrong keys in synthesized tones, and its processor time.

python benchmarks/dtmf.py FOLDER_OF_RECORDINGS
"""

import json
import sys
import time
from pathlib import Path

import numpy as np

from ringfence_voice.audio.dtmf import ToneDetector
from ringfence_voice.audio.files import read_audio
from ringfence_voice.audio.pcm import from_ulaw, resample, to_pcm, to_samples, to_ulaw

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from key_tones import KEYS, keyed

PRESSED = "".join(np.random.default_rng(0).choice(list(KEYS), 500))
CONDITIONS = {
    "80 ms": {},
    "40 ms, 40 ms apart": {"on": 0.04, "off": 0.04},
    "30 ms": {"on": 0.03},
    "20 ms (not a key)": {"on": 0.02},
    "-40 dBm0": {"dbm": -40},
    "twist -8 dB": {"twist": -8},
    "twist +8 dB": {"twist": 8},
    "1.5% high": {"detune": (0.015, 0.015)},
    "1.5% low": {"detune": (-0.015, -0.015)},
    "3.5% off (not a key)": {"detune": (0.035, 0)},
    **{f"white noise at {snr} dB": {"snr": snr} for snr in (15, 10, 6)},
    "40 ms, twist -6 dB, 1% off, noise at 15 dB": {"on": 0.04, "twist": -6, "detune": (0.01, -0.01), "snr": 15},
}


def hear(pcm: bytes, rate: int, thorough: bool = False) -> tuple[bytes, str]:
    detector, size = ToneDetector(rate), rate // 25
    heard = [detector.hear(pcm[at : at + size], thorough) for at in range(0, len(pcm), size)]
    return b"".join(each[0] for each in heard), "".join(each[1] for each in heard)


def report(name: str, pcm: bytes) -> None:
    keys = hear(from_ulaw(to_ulaw(pcm)), 8000)[1]
    common = np.zeros(len(PRESSED) + 1, int)  # the longest common subsequence, a row at a time
    for key in keys:
        common[1:] = np.maximum.accumulate(np.maximum(common[1:], common[:-1] + (np.array(list(PRESSED)) == key)))
    right = common[-1]
    print(f"{name}: {right} of {len(PRESSED)} found, {len(keys) - right} wrong or extra")


def main(folder: Path) -> None:
    files = [folder / json.loads(line)["file"] for line in (folder / "clips.jsonl").read_text().splitlines()]
    files += [
        path for name in ("noise", "sounds", "backchannels", "interruptions") for path in folder.glob(f"{name}/*.flac")
    ]
    wide = {path: b"".join(read_audio(path, 16_000)) for path in files}
    narrow = {path: from_ulaw(to_ulaw(to_pcm(resample(to_samples(pcm), 16_000, 8000)))) for path, pcm in wide.items()}
    for rate, clips in ((8000, narrow), (16_000, wide)):
        frames, began = sum(map(len, clips.values())) / (rate // 25), time.process_time()
        false = {path.name: keys for path, pcm in clips.items() if (keys := hear(pcm, rate)[1])}
        cost = (time.process_time() - began) / frames * 1e6
        print(f"{rate} Hz: {len(clips)} clips, {frames / 3000:.0f} min, {cost:.1f} µs a frame, false keys: {false}")
    touched = [path.name for path, pcm in narrow.items() if not pcm.startswith(hear(pcm, 8000, thorough=True)[0])]
    print(f"clips that a private entry would take a piece from: {len(touched)}", touched[:12])
    for name, options in CONDITIONS.items():
        report(name, keyed(PRESSED, **options))
    tones = to_samples(keyed(PRESSED))
    for path in (path for path in files if path.parent.name == "noise"):
        noise = np.resize(to_samples(narrow[path]), len(tones))
        report(f"{path.stem} at 12 dB", to_pcm(tones + noise / noise.std() * 22_300 * 10 ** (-24 / 20)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
