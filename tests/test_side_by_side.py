"""The public benchmark, with Ringfence alone and a small stand-in for each publisher's files."""

import io
import itertools
import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from benchmarks.side_by_side.measures import most_that
from benchmarks.side_by_side.recordings import Sources, fetch_corpus, is_set_aside

from ringfence import RingfenceError
from ringfence_voice.audio.files import read_audio
from support import clip

KEYS = [f"{number:08}" for number in range(20)]
ASIDE, TUNED_ON = next(filter(is_set_aside, KEYS)), next(itertools.filterfalse(is_set_aside, KEYS))


def as_sphere(path):
    fields = "channel_count -i 1\nsample_rate -i 16000\nsample_n_bytes -i 2\nsample_byte_format -s2 01\nend_head\n"
    return f"NIST_1A\n   1024\n{fields}".encode().ljust(1024) + b"".join(read_audio(path, 16000))


@pytest.fixture
def corpus(tmp_path):
    (tmp_path / "Addresses").mkdir()
    labels, rows, an4 = {}, ["Response_ID,file_name,Name,Address"], {"an4_test.transcription": b""}
    for key in (ASIDE, TUNED_ON):
        shutil.copy(clip("question"), tmp_path / f"{key}.wav")
        shutil.copy(clip("question"), tmp_path / f"Addresses/{key}.wav")
        labels[f"{key}.wav"] = {"slots": {"coffeeDrink": " latte", "size": "small"}}
        rows.append(f"R_{key},Addresses/{key}.wav,First Last,12 Elm Street 34")
        an4[f"an1-{key}-b.sph"] = as_sphere(clip("yes"))
    an4["an4_train.transcription"] = "\n".join(f"<s> YES </s> (an1-{key}-b)" for key in (ASIDE, TUNED_ON)).encode()
    (tmp_path / "label.json").write_text(json.dumps(labels))
    (tmp_path / "metadata.csv").write_text("\n".join(rows))
    with tarfile.open(tmp_path / "an4.tar.gz", "w:gz") as archive:
        for name, content in an4.items():
            (member := tarfile.TarInfo(f"an4/{name}")).size = len(content)
            archive.addfile(member, io.BytesIO(content))
    root = tmp_path.as_uri()
    return fetch_corpus(tmp_path / "corpus", Sources(f"{root}/label.json", root, f"{root}/an4.tar.gz", root))


def test_only_the_speakers_that_were_set_aside_are_fetched(corpus):
    rows = list(map(json.loads, (corpus / "clips.jsonl").read_text().splitlines()))
    expected = {"orders": ["latte"], "short": ["yes"], "addresses": ["12", "elm", "34"]}
    assert [(row["kind"], row["expect"]) for row in rows] == list(expected.items())
    assert all(ASIDE in row["file"] and 0 <= row["start"] < row["end"] for row in rows)


def test_a_failed_download_names_the_way_round_it(tmp_path):
    with pytest.raises(RingfenceError, match="--corpus"):
        fetch_corpus(tmp_path, Sources(order_labels=(tmp_path / "none.json").as_uri()))


@pytest.mark.parametrize("most", [0, 1, 3, 4, 5, 16, 23])
async def test_the_most_calls_are_found(most):
    async def carries(calls):
        return calls <= most

    assert await most_that(carries) == most


@pytest.mark.peers
@pytest.mark.skipif(os.cpu_count() < 2, reason="the server and its callers each need a core")
def test_it_prints_a_table(corpus):
    options = ["--corpus", corpus, "--systems", "ringfence", "--rows", "words"]
    command = [sys.executable, "-m", "benchmarks.side_by_side", *options]
    table = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True, timeout=240)
    assert "| Single words: understood, of 1 | 1 |" in table.stdout, table.stderr
