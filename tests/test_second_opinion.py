"""A second recognizer is asked about hard answers, and about nothing else."""

import threading

import pytest

from dictation import Unsure, utterance
from ringfence_voice import BatchRecognizer, Expect, Transcript
from ringfence_voice.language.answers import written
from ringfence_voice.stt.protocol import Word
from ringfence_voice.stt.second_opinion import SecondOpinion, is_hard
from ringfence_voice.testing.simulator import Simulator

FOUR = Expect(4)


def said(text, confidence):
    return Transcript(text, confidence, words=[Word(word, confidence=confidence) for word in text.split()])


class Scripted(BatchRecognizer):
    def __init__(self, heard):
        self.heard, self.asked = heard, 0

    def transcribe(self, pcm):
        self.asked += 1
        return self.heard


second = Scripted(said("4825", 0.95))


@pytest.mark.parametrize(
    ("expect", "ours", "theirs", "text", "is_believed"),
    [
        (FOUR, said("four eight two nine", 0.3), said("48-29.", 0.5), "4829", True),
        (FOUR, said("four eight two", 1.0), said("4829", 0.6), "4829", True),
        (FOUR, said("four eight two", 0.3), said("482", 0.6), "482", True),
        (FOUR, said("four eight two nine", 0.8), said("4825", 0.6), "4829", False),
        (FOUR, said("four eight two", 1.0), said("483", 0.9), "482", False),
        (FOUR, said("an agent", 0.8), said("And aged.", 0.9), "an agent", True),
        (Expect(kind="spelling"), said("b a n", 1.0), said("D-a-n", 0.7), "DAN", True),
        (Expect(kind="date"), said("may one nineteen sixty", 1.0), said("May 1 1950", 0.5), "may 1 1960", True),
        (Expect(kind="date"), said("may one nineteen ninety", 0.85), said("May 1 1919", 0.5), "may 1 1990", True),
        (Expect(kind="date"), said("may one nineteen sixty", 0.55), said("May 1 1950", 0.6), "May 1 1950", True),
        (Expect(kind="spelling"), said("romeo oscar yankee", 0.6), said("Romulo, Oscar, Yankee", 0.5), "ROY", True),
    ],
)
def test_two_opinions_are_weighed(expect, ours, theirs, text, is_believed):
    heard = SecondOpinion(lambda: Scripted(theirs)).review(ours, b"", True, expect)
    assert (written(heard.text, "en", expect), heard.words[0].confidence > 0) == (text, is_believed)


@pytest.mark.parametrize(
    ("heard", "is_asked"),
    [(said("d as in dog a as in apple", 1.0), False), (said("delta alpha", 0.8), True), (said("d a n", 1.0), True)],
)
def test_a_spelling_that_is_sure_by_its_examples_needs_no_second_opinion(heard, is_asked):
    spelling = Expect(kind="spelling")
    assert is_hard(heard, written(heard.text, "en", spelling), spelling) == is_asked


def test_the_first_reading_stands_during_a_download_and_if_the_second_recognizer_fails():
    first, downloaded = said("four eight", 0.5), threading.Event()
    downloading = SecondOpinion(lambda: downloaded.wait() and second, is_local=lambda: False)
    assert downloading.review(first, b"", True, FOUR) is first
    downloaded.set()
    assert SecondOpinion(lambda: 1 / 0).review(first, b"", True, FOUR) is first
    assert SecondOpinion(object).review(first, b"", True, FOUR) is first


def test_on_a_call_it_settles_a_number_in_doubt_and_hears_no_other_turn(ringfence_speech, ringfence_store, write_agent):
    agent = write_agent("agent = Agent(model=lambda _: current_call().expect_digits(4) or 'Which number?')")
    engines = {"stt": "dictation:ears", "stt_model": None, "second_stt": f"{__name__}:second"}
    with Simulator(ringfence_speech.model_copy(update=engines)) as simulator:
        call = simulator.dial(agent, store=ringfence_store)
        turns = [call.play(utterance(words)).transcript for words in (Unsure("hello"), "4829", Unsure("4829"))]
        call.hang_up()
    assert (turns, second.asked) == (["hello", "4829", "4825"], 1)
