"""Things that go wrong on real calls, through real audio. Those that need a real socket are in test_under_load.py."""

import logging
import tracemalloc

import numpy as np
import pytest

from agents.scripted import COUNT, FAREWELL, SPEECH
from ringfence import Phrases
from ringfence_voice.audio.pcm import to_pcm, to_samples
from support import APOLOGY, SCRIPTED, clip, loudness, noise, pcm_of, user_texts

REPLY = "Your case is open, and we will be in touch."
LONG_PROMPT = SPEECH + " Shall I go on?"


def cough(rate):
    burst = to_samples(noise(0.3, rate, 5000))
    return to_pcm(np.convolve(burst, np.ones(4) / 3, "same") * np.exp(-np.linspace(0, 2.5, len(burst))))


def mm_hm(rate):
    """Two hummed syllables, the second higher, with a murmur's low resonance."""
    time = np.arange(int(0.28 * rate)) / rate

    def hum(pitch):
        partials = (
            np.sin(2 * np.pi * n * pitch * time * (1 + 0.1 * time)) / (1 + (n * pitch / 300) ** 3) for n in range(1, 25)
        )
        return 2000 * sum(partials) * np.sin(np.pi * time / 0.28) ** 0.5

    return to_pcm(np.concatenate([hum(115), np.zeros(rate // 14), hum(140)]))


def test_mm_hm_alone_is_no_turn(dial):
    call = dial(SCRIPTED)
    call.play(mm_hm(call.rate))
    assert (call.turns, call.audible) == ([], "")


def longest_silence(pcm, rate):
    loud = np.flatnonzero(np.abs(to_samples(pcm)) > 200)
    return np.diff(loud).max() / rate


# The recording's "s" begins at 0.19 s, so what is cut off sooner is a "yeah".
@pytest.mark.parametrize(("seed", "said"), list(enumerate(["yeah", "yeah", "yes", "yes"])))
def test_a_very_short_yes_on_the_phone_is_one_turn(dial, seed, said):
    call = dial(SCRIPTED, phone=True, snr_db=40, seed=seed)
    call.wait(0.5 + seed * 0.3)
    word = to_samples(pcm_of("yes", call.rate))
    begins = np.argmax(np.abs(word) > 500)
    call.play(to_pcm(word[begins : begins + round(call.rate * (0.16 + 0.03 * seed))]))
    assert [(turn.transcript, turn.outcome) for turn in call.turns] == [(said, "answered")]


def test_coughs_before_and_during_a_reply_only_pause_it(dial):
    call = dial(SCRIPTED, phone=True)
    call.type("slow model 0.2")
    call.send(clip("question"))
    call.wait(0.1)
    call.play(cough(call.rate))
    assert call.turns[-1].audible == REPLY

    call.type("speech", wait=False)
    start = len(call.agent_audio)
    assert call.interrupt(cough(call.rate), after=3).outcome == "none"
    assert call.turns[-1].audible == LONG_PROMPT
    assert 0.5 < longest_silence(call.agent_audio[start:], call.rate) < 2


@pytest.mark.parametrize("sound", ["mm_hm", "yes", "okay"])
def test_agreeing_early_in_a_prompt_neither_stops_nor_answers_it(dial, sound):
    call = dial(SCRIPTED, phone=True)
    call.type("speech", wait=False)
    assert call.interrupt(mm_hm(call.rate) if sound == "mm_hm" else clip(sound)).outcome == "none"
    assert (len(call.turns), call.turns[0].audible) == (1, LONG_PROMPT)


def test_wait_stops_a_long_reply_and_none_of_it_plays_later(dial):
    call = dial(SCRIPTED)
    call.type("speech", wait=False)
    turn = call.interrupt(clip("wait"), after=4)
    call.wait(5)
    assert (turn.transcript, turn.audible) == ("wait stop", REPLY)
    assert call.audible.startswith("This is sentence number 1 of a rather long reply. This is")
    assert "number 3" not in call.audible


def test_the_agents_own_echo_is_no_turn_but_the_caller_is(dial):
    call = dial(SCRIPTED, phone=True, echo_db=-15)
    assert call.type("speech").audible == LONG_PROMPT
    call.wait(2)
    assert (len(call.turns), longest_silence(call.agent_audio, call.rate) < 0.5) == (1, True)
    call.type("speech", wait=False)
    assert "tomorrow" in call.interrupt(clip("question")).transcript
    assert "number 2" not in call.turns[1].audible


def test_ten_digits_in_three_groups_are_one_turn(dial):
    call = dial(SCRIPTED, phone=True)
    call.play(clip("ten_digits"))
    assert [user_texts(request) for request in call.model_requests] == [["4155550137"]]


def test_a_correction_is_heard_with_what_it_corrects(dial):
    call = dial(SCRIPTED)
    call.play(clip("correction"))
    assert [user_texts(request) for request in call.model_requests] == [["send 50 no 15"]]


def test_going_on_after_the_answer_began_joins_the_parts(dial):
    call = dial(SCRIPTED)
    call.play(clip("question"), wait=False)
    turn = call.interrupt(clip("wait"), after=0.3)
    assert turn.transcript == "what time do you open tomorrow wait stop"
    assert call.model_requests[-1] == [{"role": "user", "content": turn.transcript}]
    assert len(call.turns) == 1


@pytest.mark.parametrize("rms", [0, 40, 600])
def test_silence_and_hiss_get_a_prompt_and_then_a_goodbye(dial, rms):
    call = dial(SCRIPTED, phone=True)
    call.send(bytes(call.rate * 8) + noise(60, call.rate, rms))
    assert (call.turns, call.ended) == ([], "idle")
    assert call.audible == f"{Phrases().idle} {Phrases().goodbye}"


def test_spoken_digits_satisfy_a_guards_regex_and_other_words_stay(dial):
    call = dial(SCRIPTED)
    turn = call.play(clip("refund_with_number"))
    assert (turn.transcript, turn.outcome) == ("refund order 123456", "answered")
    assert call.play(clip("pay_for_two")).transcript in ("i want to pay for two", "i want to pay for to")


def test_the_history_holds_only_what_was_heard(dial):
    call = dial(SCRIPTED)
    call.type("count", wait=False)
    while not call.audible.endswith("seven,"):
        call.wait(0.1)
    call.interrupt(clip("wait"), after=0)
    heard = call.model_requests[-1][1]["content"]
    assert COUNT.startswith(heard) and len(heard.split()) in (6, 7, 8)
    # The words are placed by their lengths, so check that against the voice itself.
    seven = dial(SCRIPTED, model=lambda _: " ".join(COUNT.split()[:7]))
    seven.type("go")
    spoken = [
        np.ptp(np.flatnonzero(to_samples(each))) / call.rate
        for each in (seven.agent_audio, call.agent_audio[: len(seven.agent_audio) + call.rate])
    ]
    assert spoken[1] == pytest.approx(spoken[0], abs=0.5)


@pytest.mark.parametrize("after", [0.3, 2.6])
def test_an_interrupted_tool_runs_once_and_its_result_is_kept(dial, tmp_path, after):
    call = dial(SCRIPTED)
    call.enter(f"pay {tmp_path}/ledger")
    call.interrupt(clip("wait"), after=after)
    assert (tmp_path / "ledger").read_text() == "paid\n"
    assert {"role": "tool", "content": "receipt 77"}.items() <= next(
        m for m in call.model_requests[-1] if m["role"] == "tool"
    ).items()


@pytest.mark.slow
def test_unbroken_speech_is_cut_into_turns_in_bounded_memory(dial):
    call = dial(SCRIPTED, phone=True)
    sentence = pcm_of("question", call.rate)[2400:-2400]
    tracemalloc.start()
    call.send(sentence * (180 * call.rate * 2 // len(sentence)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(call.turns) in (3, 4)
    assert call.audible.startswith(REPLY)
    assert peak < 30e6


def test_music_holds_a_reply_up_only_briefly_and_the_caller_is_heard_above_it(dial):
    call, random = dial(SCRIPTED, phone=True), np.random.default_rng(0)
    time = np.arange(call.rate * 40) / call.rate
    notes = [np.cumsum(np.repeat(220 * 2 ** (random.integers(0, 18, 100) / 12), 3200)) / call.rate for _ in range(4)]
    music = 150 * sum(np.sin(2 * np.pi * phase) for phase in notes) * np.exp(-4 * (time % 0.4))
    call.type("speech", wait=False)
    call.wait(2)
    call.send(to_pcm(music[: 28 * call.rate]))
    assert (call.audible, longest_silence(call.agent_audio, call.rate) < 4) == (LONG_PROMPT, True)
    speech = 2 * to_samples(pcm_of("question", call.rate))
    music[29 * call.rate :][: len(speech)] += speech
    call.send(to_pcm(music[28 * call.rate : 34 * call.rate]))
    assert [turn.transcript for turn in call.turns] == ["speech", "what time do you open tomorrow"]


def test_a_goodbye_is_heard_whole_even_if_the_caller_speaks(dial):
    call = dial(SCRIPTED)
    call.type("bye", wait=False)
    call.interrupt(clip("wait"), after=1)
    assert (call.audible, call.ended) == (FAREWELL, "agent hung up")


def test_a_streamed_reply_is_spoken_in_whole_amounts_and_names(dial, write_agent, ringfence_simulator, monkeypatch):
    pieces = ["It is $3.", "50, says Dr.", " Lee. **Bye** 🎉 at https://example.", "com/help"]
    call, said = dial(write_agent(f"agent = Agent(model=lambda _: iter({pieces}))")), []
    synthesizer = ringfence_simulator.speech.synthesizer()
    synthesize = synthesizer.synthesize
    monkeypatch.setattr(synthesizer, "synthesize", lambda text: said.append(text) or synthesize(text))
    call.type("go")
    assert said == ["It is 3 dollars and 50 cents, says Doctor Lee.", "Bye at example dot com slash help"]


def test_failed_speech_is_in_no_request_ever(dial):
    call = dial(SCRIPTED)
    turn = call.play(clip("outage"))
    assert (turn.audible, turn.metadata) == (APOLOGY, {"failedPreprocessor": "flaky-guard", "failClosed": True})
    assert call.play(clip("question")).audible == REPLY
    assert call.model_requests == [[{"role": "user", "content": "what time do you open tomorrow"}]]


def test_a_secret_across_two_sentences_never_plays(dial, write_agent):
    source = """
    async def slow(user, message, response, channel):
        await asyncio.sleep(0.5)
        return Rewrite(response.replace("red. Fox", "hidden"))
    agent = Agent(model=lambda _: iter(["The code is red. ", "Fox is all. "]),
                  post_processors=[PostProcessor(name="slow", execute=slow, required=True)])
    """
    call = dial(write_agent(source))
    assert call.type("go").audible == "The code is hidden is all."
    assert loudness(call.agent_audio[: call.rate // 2]) == 0


@pytest.mark.parametrize(
    ("keys", "reply"), [("4821", "That is right."), ("48219#", "That is right."), ("6666", APOLOGY)]
)
def test_a_private_entry_reaches_its_handler_and_nothing_else(dial, caplog, keys, reply):
    caplog.set_level(logging.DEBUG, "ringfence")
    call = dial(SCRIPTED)
    call.type("pin")
    assert call.press(keys).audible == reply
    call.type("hello")
    assert len(call.turns) == 3
    words = [notice.get(key) for _, notice in call.events for key in ("text", "transcript", "reply", "metadata")]
    logged = [record.getMessage().partition(": ")[2] for record in caplog.records]
    assert keys[:4] not in repr([call.model_requests, words, logged])
