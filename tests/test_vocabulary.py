"""The agent's own words, heard by the real recognizer in synthesized speech."""

import logging
import math

import pytest

from dictation import utterance
from ringfence import Agent, PreProcessor
from ringfence_voice import Expect, Transcript, Vocabulary, Word
from ringfence_voice.language.spoken_words import known_stretches
from ringfence_voice.stt.vosk import fst_files
from ringfence_voice.stt.vosk.engine import Vosk
from ringfence_voice.stt.vosk.loading import GRAPH
from ringfence_voice.stt.vosk.readings import Reading, alternatives, best_words
from support import clip, pcm_of

PLAIN = "agent = Agent(model=lambda _: 'Noted.')"
REQUEST = "Please send me the Okafor today."


def test_the_agents_words_are_heard_and_other_speech_is_left_as_it_was(dial, write_agent, caplog):
    words = ["Okafor", "two Zqxv 10 mg tablets", "what time is my dose"]
    plain = write_agent(f"{PLAIN}\naided = Agent(model=agent.model, vocabulary={words})")
    unaided = dial(plain, phone=True).say(REQUEST).transcript
    with caplog.at_level(logging.WARNING, "ringfence"):
        call = dial(plain.replace(":agent", ":aided"), phone=True)
    assert ("okafor" in unaided, "okafor" in call.say(REQUEST).transcript) == (False, True)
    said = [call.play(clip(name)).transcript for name in ("question", "ten_digits", "wait")]
    assert said == ["what time do you open tomorrow", "4155550137", "wait stop"]
    assert caplog.messages[0].endswith("as well: zqxv")


@pytest.mark.parametrize(
    "how",
    ["agent.on_call_start = lambda call: call.add_vocabulary(['Okafor'])",
     "agent.on_call_start = lambda call: call.expect_one_of(['okafor', 'rebecca'])"],
)  # fmt: skip
def test_a_call_can_add_words(dial, write_agent, how):
    assert "okafor" in dial(write_agent(f"{PLAIN}\n{how}"), phone=True).say(REQUEST).transcript


def test_a_listed_phrase_is_listened_for(dial, write_agent):
    source = "from ringfence.guards import *\nagent = Agent(model=str, pre_processors=[block_list(['Okafor'])])"
    call = dial(write_agent(source), phone=True, model=lambda _: "Noted.")
    assert [turn.outcome for turn in (call.say(REQUEST), call.play(clip("question")))] == ["blocked", "answered"]


def test_a_plug_in_is_given_the_vocabulary_and_guards_its_other_readings(dictate, dictation_simulator, monkeypatch):
    def transcribe(pcm, expect):
        given.append((list(expect.vocabulary), list(expect.choices)))
        words = [Word("why", confidence=0.6), Word("transfer")]
        return Transcript("why transfer", 0.95, None, words, ["wire transfer", "why transfer twenty one"])

    source = """
    from ringfence.guards import block_list
    def look(user, messages, channel):
        heard = current_call().input
        return Proceed(metadata={"seen": [heard.alternatives, heard.word_confidences]})
    def start(call): call.add_vocabulary(["Ada"]), call.expect_one_of(["rent"])
    agent = Agent(model=str, vocabulary=["balance"], on_call_start=start, pre_processors=[
        PreProcessor(name="look", execute=look, priority=1, listen_for=["loan"]), block_list(["wire transfer"])])
    """
    given = []
    monkeypatch.setattr(dictation_simulator.speech.recognizer(), "transcribe", transcribe)
    turn = dictate(source).play(utterance("anything"))
    assert given[0] == (["balance", "loan", "wire transfer", "Ada", "rent"], ["rent"])
    assert turn.metadata["seen"] == [["wire transfer", "why transfer 21"], [["why", 0.6], ["transfer", 1]]]
    assert turn.blocked_by == "block-list"


def test_confidences_and_alternatives_come_from_the_best_readings():
    def reading(text, cost):
        return Reading([Word(word, index, index + 1) for index, word in enumerate(text.split())], cost)

    doubtful = [reading("send fifty", 0), reading("send fifteen", math.log(3)), reading("sent fifty", 20)]
    assert [round(word.confidence, 2) for word in best_words(doubtful)] == [1, 0.75]
    assert alternatives([doubtful, [reading("now", 0), reading("no", 2)]]) == ["send fifteen now", "send fifty no"]


def test_a_written_phrase_becomes_the_words_that_are_said():
    knows = "i'd like sixteen forty two one hundred zero seven cafe b q latte".split().__contains__
    assert known_stretches("I’d like 16, 42 or 100 Café-latte (BBQ) 007", knows) == [
        ["i'd", "like", "sixteen", "forty", "two"],
        ["one", "hundred", "cafe", "latte", "b", "b", "q", "zero", "zero", "seven"],
    ]


def test_a_vocabulary_is_checked_and_may_be_the_lines_of_a_file():
    assert Agent(model=str, vocabulary="\ufeffone\r\n\r\ntwo \r\n".split("\n")).vocabulary == ("one", "two")
    with pytest.raises(TypeError, match="list of strings"):
        PreProcessor(name="guard", execute=print, listen_for="word")
    with pytest.raises(ValueError, match="at most 20,000 phrases"):
        Agent(model=str, vocabulary=["word"] * 20_001)


def test_each_arc_of_the_unpacked_model_leads_to_a_context_that_ends_in_its_word(ringfence_speech):
    model = fst_files.read_language_model(ringfence_speech.stt_model / GRAPH)
    backoffs = model.arcs[model.arcs["word"] == 0]["target"]
    for arc in model.arcs[model.arcs["word"] != 0][::997]:
        state = int(arc["target"])
        while state and backoffs[state - 1]:
            state = int(backoffs[state - 1])
        assert state == model.after_word.get(int(arc["word"]), fst_files.NO_CONTEXT)


def test_a_cache_that_cannot_be_written_costs_only_time(ringfence_speech, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("RINGFENCE_CACHE", str(tmp_path / "file"))
    vosk = Vosk(ringfence_speech.stt_model, vocabulary=Vocabulary(("wait",)))
    recognition = vosk.open(phone_band=False)
    recognition.feed(pcm_of("wait", 16000))
    assert (vosk.in_graph, recognition.transcript(Expect()).text) == ({"wait"}, "wait stop")


def test_a_number_that_opens_with_four_keeps_it(dial, write_agent):
    assert dial(write_agent(PLAIN)).play(clip("card")).transcript == "my card is 4539148803436467"
