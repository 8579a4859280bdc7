import pytest

from agents.scripted import FAREWELL
from ringfence import Phrases, current_call
from ringfence_voice.audio.pcm import to_pcm, to_samples
from support import APOLOGY, SCRIPTED, clip, pcm_of, user_texts

PHRASES = Phrases()


def test_an_unfinished_sentence_is_waited_for(dial):
    turn = dial(SCRIPTED).play(clip("unfinished"))
    assert [user_texts(request) for request in turn.model_requests] == [["i need to change my delivery address"]]


def test_an_expected_length_ends_the_turn_at_once_and_waits_longer_for_less(dial):
    call = dial(SCRIPTED, phone=True)
    unaided = call.play(clip("six_digits"))
    call.type("digits 6")
    expected = call.play(clip("six_digits"))
    call.type("digits 10")
    short = call.play(clip("six_digits"))
    assert unaided.transcript == expected.transcript == short.transcript == "482913"
    assert expected.timings["pause"] <= 240 < 1000 < unaided.timings["pause"] < short.timings["pause"]


def test_an_expectation_does_not_force_other_words_into_a_choice(dial):
    call = dial(SCRIPTED)
    call.type("choose yes no")
    assert call.play(clip("wait")).transcript == "wait stop"
    call.type("choose yes no")
    assert call.play(clip("yes")).transcript == "yes"
    call.type("digits 6")
    assert call.play(clip("question")).transcript == "what time do you open tomorrow"


def test_guards_see_how_a_turn_arrived(dial):
    call = dial(SCRIPTED, caller="+15550100")
    assert call.type("who").metadata.items() >= {"caller": "+15550100", "user": "+15550100", "channel": "voice"}.items()
    call.type("input")
    spoken = call.play(clip("six_digits")).metadata["input"]
    assert (spoken["source"], spoken["words"].split()[1], 0.5 < spoken["confidence"] <= 1) == ("spoken", "eight", True)
    keyed = {"source": "keyed", "words": "12#", "confidence": 1, "alternatives": [], "expected_digits": None}
    before = {"prompt": "Your case is open, and we will be in touch.", "earlier": ["who", "input", "482913"]}
    assert call.press("12#").metadata["input"].items() >= (keyed | before).items()
    assert call.type("hi").metadata["input"]["source"] == "typed"


def test_keys_are_gathered_into_one_turn(dial):
    call = dial(SCRIPTED)
    assert [call.press(keys).transcript for keys in ("123456", "12#", "*")] == ["123456", "12", "*"]
    call.type("digits 2")
    assert call.press("34#").transcript == "34"
    assert len(call.turns) == 5


def test_speech_that_cannot_be_made_out_gets_a_request_to_repeat(dial, ringfence_simulator, monkeypatch):
    call = dial(SCRIPTED)
    monkeypatch.setattr("ringfence_voice.stt.vosk.decoders.Decoder.finish_stretch", lambda *_: [])
    assert (call.play(clip("question")).audible, call.turns) == (PHRASES.repeat, [])
    monkeypatch.setattr("ringfence_voice.stt.vosk.decoders.Decoder.finish_stretch", lambda *_: 1 / 0)
    lost = call.play(clip("question"))
    assert (lost.audible, lost.metadata) == (PHRASES.apology, {"failedRecognition": True, "failClosed": True})
    monkeypatch.undo()
    assert call.play(clip("question")).outcome == "answered"


@pytest.mark.parametrize("conditions", [{"gain_db": -15, "phone": True}, {"snr_db": 20}, {"loss": 0.03}])
def test_a_number_is_heard_on_a_poor_line(dial, conditions):
    call = dial(SCRIPTED, **conditions)
    call.wait(2)
    assert "482913" in call.play(clip("order_status")).transcript


def test_speech_from_the_first_sample_with_an_offset_is_heard(dial):
    assert "tomorrow" in dial(SCRIPTED).play(to_pcm(to_samples(pcm_of("question", 16000)[3200:]) + 900)).transcript


@pytest.mark.parametrize("slow", ["slow guard 2.3", "slow model 3"])
def test_a_slow_turn_gets_a_holding_phrase(dial, slow):
    assert dial(SCRIPTED).type(slow).audible == f"{PHRASES.holding} Your case is open, and we will be in touch."


def test_a_notice_cannot_be_interrupted_and_the_caller_is_answered_after_it(dial):
    call = dial(SCRIPTED)
    call.type("notice", wait=False)
    assert call.interrupt(clip("wait"), after=1).outcome == "answered"
    assert call.audible == f"{FAREWELL} Your case is open, and we will be in touch."


def test_three_failures_in_a_row_end_the_call_politely(dial):
    call = dial(SCRIPTED)
    for text in ("outage", "outage", "hello", "outage", "outage"):
        call.type(text)
    assert not call.ended
    assert (call.type("outage").audible, call.ended) == (f"{APOLOGY} {PHRASES.give_up}", "too many failures")


def test_three_failures_transfer_if_there_is_a_number_and_phrases_can_change(dial, write_agent):
    source = """
    agent = Agent(model=str, transfer_to="+15550123", phrases=Phrases(apology="Pardon.", transfer="Hold on."),
                  pre_processors=[PreProcessor(name="broken", execute=lambda *_: None)])
    """
    call = dial(write_agent(source))
    assert [call.type("hi").audible for _ in range(3)] == ["Pardon.", "Pardon.", "Pardon. Hold on."]
    assert call.transferred_to == "+15550123"


def test_greeting_hooks_and_actions_from_a_guard(dial, write_agent, tmp_path):
    source = f"""
    def start(call): call.state["caller"] = call.caller
    def end(call, reason): open("{tmp_path}/end", "w").write(call.state["caller"] + " " + reason)
    def guard(user, messages, channel):
        current_call().say("You said " + messages[0].text + ".")
        if messages[0].text == "rude":
            return Block("")
        current_call().hang_up()
        return Proceed()
    agent = Agent(model=lambda _: "Bye.", greeting="Hello.", on_call_start=start, on_call_end=end,
                  pre_processors=[PreProcessor(name="guard", execute=guard)])
    """
    call = dial(write_agent(source), caller="+15550100")
    call.type("rude")
    call.type("fine")
    call.hang_up()
    assert call.audible == "Hello. You said rude. You said fine. Bye."
    assert call.model_requests == [[{"role": "assistant", "content": "Hello."}, {"role": "user", "content": "fine"}]]
    assert (tmp_path / "end").read_text() == "+15550100 agent hung up"


def test_with_no_postprocessor_speech_starts_at_the_first_sentence(dial, write_agent):
    source = """
    async def model(conversation):
        yield "First one. "
        await asyncio.Event().wait()
    agent = Agent(model=model, model_timeout=1.2)
    """
    turn = dial(write_agent(source)).type("go")
    assert (turn.audible, turn.metadata) == (f"First one. {APOLOGY}", {"failedModel": True, "failClosed": True})


def test_the_apology_plays_when_synthesis_is_broken(dial, ringfence_simulator, monkeypatch):
    call = dial(SCRIPTED, model=lambda _: "A sentence that is not in the cache. Nor is this.")
    monkeypatch.setattr(ringfence_simulator.speech.synthesizer(), "synthesize", lambda text: 1 / 0)
    assert call.type("outage").audible == APOLOGY
    turn = call.type("hello")
    assert (turn.audible, turn.metadata) == (APOLOGY, {"failedSynthesis": True, "failClosed": True})
    monkeypatch.undo()
    assert call.type("hello").outcome == "answered"


def test_private_entry_takes_spoken_digits_and_keeps_other_words_from_the_model(dial):
    call = dial(SCRIPTED)
    call.type("pin")
    assert call.play(clip("question")).audible == PHRASES.use_keypad
    assert call.play(clip("six_digits")).audible == "That is wrong."
    assert len(call.model_requests) == 1


def test_typed_turns_sent_together_are_each_answered(dial):
    call = dial(SCRIPTED)
    for text in ("slow guard 0.2", "outage", "hello"):
        call.enter(text)
    call.wait()
    assert [turn.outcome for turn in call.turns] == ["answered", "failed", "answered"]


def test_a_name_that_is_spelt_with_gaps_is_one_turn(dial):
    call = dial(SCRIPTED)
    call.play(clip("spelling"))
    assert (len(call.turns), len(call.model_requests)) == (1, 1)


def test_state_that_is_not_json_fails_closed_aloud(dial):
    call = dial(SCRIPTED, model=lambda _: current_call().state.update({(1, 2): "a"}) or "Fine.")
    call.type("hello")
    assert call.type("hello").audible == APOLOGY


def test_an_error_in_the_engine_itself_is_spoken(dial, monkeypatch):
    call = dial(SCRIPTED)
    monkeypatch.setattr("ringfence.turns.history.History.add", lambda *_: 1 / 0)
    assert call.type("hello").audible == APOLOGY


def test_a_soft_caller_who_speaks_as_a_reply_begins_is_heard_on_a_line_known_to_have_no_echo(dial):
    call = dial(SCRIPTED, gain_db=-10)
    call.type("hello")
    call.wait(1)
    call.type("speech", wait=False)
    assert "tomorrow" in call.interrupt(clip("question"), after=0.1).transcript


def test_a_quick_second_entry_keeps_its_own_hash(dial):
    call = dial(SCRIPTED)
    call.press("1#", wait=False)
    call.enter(keys="2#")
    call.wait(0.5)
    assert [turn.transcript for turn in call.turns] == ["1", "2"]
