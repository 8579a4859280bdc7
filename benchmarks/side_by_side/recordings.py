"""Fetches the public recordings, and makes a corpus of the speakers that Ringfence was never tuned on.

- Coffee orders: Picovoice's speech-to-intent-benchmark, Apache 2.0.
- Single words and numbers: AN4, © Carnegie Mellon University, free for any use with its notice, in NVIDIA's copy.
- Addresses and spelled names: Sakshee Patil's alphanumeric-audio-dataset, MIT.

The expected phrases come from the publishers' labels. The bounds of speech are machine-labelled.
"""

import csv
import hashlib
import io
import json
import re
import sys
import tarfile
from collections.abc import Iterator
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple
from urllib.request import urlopen

import av

from ringfence import RingfenceError
from ringfence_voice.audio.files import pcm_of, read_audio, write_audio
from ringfence_voice.audio.pcm import WIDEBAND, size_of

from .speech_bounds import speech_bounds

GITHUB = "https://raw.githubusercontent.com"
ORDERS = f"{GITHUB}/Picovoice/speech-to-intent-benchmark"
CLIPS_OF_A_KIND = 60
ROOM_S = 0.3
DIGITS = {word: str(n) for n, word in enumerate("zero one two three four five six seven eight nine".split())}
DIGITS["oh"] = "0"
WORDS = "yes no stop help repeat start go".split()
NUMBER_LENGTHS = (5, 7, 10)  # postal codes and phone numbers


class Sources(NamedTuple):
    order_labels: str = f"{ORDERS}/4cf975f970114ab9835fe07d66a81df78cc82165/data/label/label.json"
    order_audio: str = f"{ORDERS}/0a2397b26b4767ba6a655c4e351f73a264e62034/data/speech/clean"
    an4: str = "https://dldata-public.s3.us-east-2.amazonaws.com/an4_sphere.tar.gz"
    alphanumeric: str = f"{GITHUB}/Sakshee5/alphanumeric-audio-dataset/217f0b477b1eadcdb14fb2fa9cb048b320406c23"


class Recording(NamedTuple):
    kind: str
    name: str
    expect: list[str]
    pcm: bytes


def is_set_aside(key: str) -> bool:
    """The key is AN4's speaker, or eight characters of a recording's id. Picovoice does not name its speakers."""
    return hashlib.sha256(key.encode()).digest()[0] % 3 == 0


def fetch_corpus(folder: Path, sources: Sources = Sources()) -> Path:  # noqa: B008
    """The index is written last, so a fetch that was cut short starts again, with the downloads that it has."""
    if not (index := folder / "clips.jsonl").exists():
        downloads = folder / "downloads"
        recordings = [each for read in (_orders, _an4, _alphanumeric) for each in read(sources, downloads)]
        rows = [row for recording in recordings if (row := _trimmed(recording, folder))]
        index.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder


def _download(url: str, folder: Path) -> Path:
    path = folder / "-".join(url.split("/")[-2:])
    if not path.exists():
        print(f"Downloading {url}", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
        try:
            with urlopen(url, timeout=60) as response:
                (draft := folder / "draft").write_bytes(response.read())
        except (OSError, HTTPException) as error:
            raise RingfenceError(f"Cannot download {url} ({error}). --corpus takes recordings of your own.") from None
        draft.replace(path)
    return path


def _download_audio(url: str, folder: Path) -> bytes:
    return b"".join(read_audio(_download(url, folder), WIDEBAND))


def _orders(sources: Sources, downloads: Path) -> Iterator[Recording]:
    labels = json.loads(_download(sources.order_labels, downloads).read_bytes())
    for file in [file for file in sorted(labels) if is_set_aside(file[:8])][:CLIPS_OF_A_KIND]:
        slots = labels[file]["slots"]
        expect = [slots[slot].strip() for slot in ("coffeeDrink", "roast") if slot in slots]
        yield Recording("orders", file[:8], expect, _download_audio(f"{sources.order_audio}/{file}", downloads))


def _an4(sources: Sources, downloads: Path) -> Iterator[Recording]:
    with tarfile.open(_download(sources.an4, downloads)) as archive:
        files = {Path(each.name).name: archive.extractfile(each).read() for each in archive if each.isfile()}
    transcripts = (files["an4_train.transcription"] + b"\n" + files["an4_test.transcription"]).decode().lower()
    lines = re.findall(r"^(.*)\((\w+-(\w+)-b)\)", re.sub("</?s>", "", transcripts), re.MULTILINE)
    for text, name, speaker in sorted(lines, key=lambda line: hashlib.sha256(line[1].encode()).digest()):  # shuffled
        words = text.split()
        if text.strip() in WORDS:
            kind, expect = "short", words
        elif len(words) in NUMBER_LENGTHS and set(words) <= DIGITS.keys():
            kind, expect = "numbers", ["".join(map(DIGITS.get, words))]
        else:
            continue
        if is_set_aside(speaker):
            with av.open(io.BytesIO(files[f"{name}.sph"]), format="nistsphere") as sphere:  # 16 kHz mono
                yield Recording(kind, name, expect, b"".join(map(pcm_of, sphere.decode(audio=0))))


def _alphanumeric(sources: Sources, downloads: Path) -> Iterator[Recording]:
    metadata = _download(f"{sources.alphanumeric}/metadata.csv", downloads).read_text("utf-8-sig", "replace")
    for row in csv.DictReader(io.StringIO(metadata)):
        key = row["Response_ID"].removeprefix("R_")[:8]
        # Some speakers made up their own text, in forms that have no one right transcript.
        address = re.fullmatch(r"(\d+) ([a-z ]+) [a-z]+ (\d+)", row["Address"].strip().lower())
        if address and is_set_aside(key):
            labels = {"addresses": list(address.groups()), "names": row["Name"].lower().split()}
            if (kind := Path(row["file_name"]).parent.name.lower()) in labels:
                pcm = _download_audio(f"{sources.alphanumeric}/{row['file_name']}", downloads)
                yield Recording(kind, key, labels[kind], pcm)


def _trimmed(recording: Recording, folder: Path) -> dict | None:
    """Writes the speech with a little room on each side, and returns its row of the index."""
    if not (bounds := speech_bounds(recording.pcm, WIDEBAND)):
        return None
    cut = max(0.0, bounds[0] - ROOM_S)
    file = f"{recording.kind}-{recording.name}.flac"
    with write_audio(folder / file, WIDEBAND) as write:
        write(recording.pcm[size_of(cut, WIDEBAND) : size_of(bounds[1] + ROOM_S, WIDEBAND)])
    start, end = (round(bound - cut, 2) for bound in bounds)
    return {"file": file, "kind": recording.kind, "start": start, "end": end, "expect": recording.expect}
