import csv
import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ringfence import RingfenceError
from ringfence.api.actions import Expect
from ringfence_voice.audio.files import write_audio
from ringfence_voice.audio.pcm import to_samples
from ringfence_voice.testing.hearing import noise_under, peak_rms
from ringfence_voice.testing.labels import read_labels
from ringfence_voice.testing.matching import holds_phrases, is_transcript
from support import clip, noise, pcm_of, ringfence

SHEET = 'file,phrases,kind,expecting\na.wav,"café, large | 0137",Orders,digits 4\n'


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labels")
    (folder / "a.wav").touch()

    def read(content, **options):
        (folder / "labels").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_labels(folder / "labels", **options)

    return read


@pytest.mark.parametrize(
    "content",
    [
        SHEET,
        SHEET.replace("\n", "\r\n").encode("utf-8-sig"),
        SHEET.replace("\n", "\r").encode("cp1252"),
        "File name\tPhrases\tKind\tExpecting\n.\\a.wav\tcafé, large; 0137\torders\tdigits 4".encode("utf-16"),
        "sep=;\nMy calls;;;\n;;;\n KIND ;Expecting;Phrases;File;Notes\norders;digits 4;café, large|0137;a.wav\n;;;\n",
        '{"file": "a.wav", "expect": ["café, large", "0137"], "kind": "orders", "expecting": "digits 4"}\n\n',
        '[\n{"path": "a.wav", "phrases": "café, large|0137",\n"kind": "orders", "expecting": "expect_digits(4)"}]',
    ],
    ids=range(7),
)
def test_labels_however_they_were_saved(labels, content):
    [label] = labels(content)
    assert (label.path.name, label.phrases, label.kind) == ("a.wav", ("café, large", "0137"), "orders")
    assert label.expecting == Expect(digits=4)


@given(st.text("ab é,;\t|\"'\n", max_size=20).map("x{}x".format), st.sampled_from(",;\t"))
def test_any_cell_that_a_spreadsheet_writes_is_read_back(labels, text, delimiter):
    csv.writer(sheet := io.StringIO(), delimiter=delimiter).writerows([["file", "text"], ["a.wav", text]])
    assert [label.transcript for label in labels(sheet.getvalue())] == [text]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a.wav,hello\n", "needs a header row"),
        ("file,text\n", "lists no recordings"),
        ("file,text\na.wav,hi\nb.wav,hi\n", "line 3: there is no recording"),
        ("file,text\na.wav,\n", "line 2: a.wav has no phrases"),
        ("file,text\na.wav,yes, please\n", "line 2: too many cells"),
        ('file,text\na.wav,"yes\na.wav,no\n', "line 2: a quotation mark"),
        ("file,phrases\na.wav,4.15556E+09\n", "line 2: a spreadsheet has rounded"),
        ("file,text,expecting\na.wav,hi,colour\n", "'colour' is not one of: digits"),
        ("file,text,expecting\na.wav,hi,digits\n", "should look like"),
        ('{"file": "a.wav", "text": "hi"}\n{"file"\n', "line 2: not JSON"),
        (b"PK\3\4\x14\0\6\0\x08\0\0\0!\0\x81\x8d\x90", "is not text"),
    ],
)
def test_bad_labels_are_named(labels, content, cause):
    with pytest.raises(RingfenceError, match=cause):
        labels(content)


def test_another_column_of_phrases(labels):
    rows = '{"file": "a.wav", "expect": ["tea"], "slots": ["tea", 2]}\n{"file": "a.wav", "expect": [12]}'
    assert [label.phrases for label in labels(rows, phrases_column="slots")] == [("tea", "2"), ("12",)]


def test_a_third_of_the_speakers_are_held_out_whatever_else_is_listed(labels):
    def held_out(speakers):
        rows = labels("file,text,speaker\n" + "".join(f"a.wav,hi,s{each}\n" for each in speakers))
        return {label.speaker for label in rows if label.is_held_out}

    assert 80 < len(held_out(range(300))) < 120
    assert held_out(range(30)) == held_out(range(299, -1, -1)) & {f"s{each}" for each in range(30)}


@pytest.mark.parametrize(
    ("label", "heard", "alike"),
    [
        ("Four eight two, nine one three.", "482913", True),
        ("415-555-0137", "4155550137", True),
        ("(415) 555-0137", "4155550137", True),
        ("five sixty eight", "568", True),
        ("Pay for 2", "pay for two", True),
        ("a twelve-ounce cup", "a 12 ounce cup", True),
        ("$1,200", "1200 dollars", True),
        ("June 12, 1990", "june 12th 1990", True),
        ("at 9:30", "at 9 30", True),
        ("Don’t e-mail Zoë", "don't email zoe", True),
        ("Smith", "s m i t h", True),
        ("three five dollar cards", "35 dollar cards", False),
        ("35 dollar cards", "3 5 dollar cards", False),
        ("0137", "137", False),
        ("cancel it", "don't cancel it", False),
    ],
)
def test_written_and_spoken_forms_compare_alike(label, heard, alike):
    assert is_transcript(heard, label, "en") == alike


def test_phrases_are_whole_words_in_any_order():
    wanted = [["568", "elm street"], ["56"], ["elm", "oak"], ["tree"]]
    assert [holds_phrases("34 elm street 568", each, "en") for each in wanted] == [True, False, False, False]


def test_noise_is_looped_and_set_below_the_speech():
    speech = to_samples(pcm_of("question", 8000))
    added = noise_under(speech, to_samples(noise(0.5, 8000, 9000)), 20, 8000, seed=7)
    assert (len(added), peak_rms(speech, 8000) / peak_rms(added, 8000)) == (len(speech), pytest.approx(10, 0.001))
    assert np.array_equal(added[:4000], added[4000:8000])


@pytest.mark.slow
def test_each_verdict_and_the_pass_mark(tmp_path, write_agent):
    agent = write_agent("""
        from ringfence.guards import block_list
        def needs_length(user, messages, channel):
            is_unasked = text_of(messages).isdigit() and current_call().input.expected_digits != 6
            return Block("No.") if is_unasked else Proceed()
        guards = [block_list(["refund"]), PreProcessor(name="needs-length", execute=needs_length)]
        agent = Agent(model=lambda _: 1 / 0, pre_processors=guards)
    """)
    made = {"twice.wav": pcm_of("yes", 8000) + bytes(16000 * 6) + pcm_of("yes", 8000), "silent.wav": bytes(8000)}
    for name, pcm in made.items():
        with write_audio(tmp_path / name, 8000) as write:
            write(pcm)
    (tmp_path / "labels.csv").write_text(f"""file,phrases,kind,expecting
        {clip("six_digits")},four eight two nine one three,right,digits 6
        {clip("yes")},no,wrong
        {clip("refund_no_number")},refund,blocked
        twice.wav,yes,split
        silent.wav,yes,unheard""")
    done = ringfence("hear", tmp_path / "labels.csv", "--agent", agent, "--json", "--verbose", "--min-right", "21")
    *clips, summary = map(json.loads, done.stdout.splitlines())
    assert [each["verdict"] for each in clips] == ["blocked", "right", "split", "unheard", "wrong"]
    assert (summary["total"]["clips"], summary["kinds"]["right"]["right"], clips[1]["heard"]) == (5, 1, ["482913"])
    assert (done.returncode, done.stderr) == (1, "ringfence: 20.0% were right, and --min-right is 21.\n")
