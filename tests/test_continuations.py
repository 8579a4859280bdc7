"""A turn is a guess until the caller can no longer continue it."""

import threading

import pytest

from browser_peer import browse
from dictation import GARBLED, utterance
from ringfence import Data, User, current_call
from support import APOLOGY, Server, last_asked, until, user_texts

CALLER = "+15550100"
TALKER = """
def model(conversation): return "Let me tell you about that in a sentence of some length. And that is all."
def pre(execute, **options): return PreProcessor(name=execute.__name__, execute=execute, **options)
"""
FAILING = (
    TALKER
    + """
def guard(user, messages, channel):
    if text_of(messages) == "please don't":
        while Data.get("hold"): time.sleep(0.01)
        raise ConnectionError
    return Proceed()
agent = Agent(model=model, pre_processors=[pre(guard, timeout=60)])
"""
)


@pytest.mark.parametrize("pause", [0.7, 1.2])
def test_the_rest_of_a_sentence_whose_start_failed_gets_one_whole_apology(dictate, pause):
    call = dictate(FAILING)
    call.play(utterance("please don't", pause, "close", pause, "my account", pause, "today", pause, "thanks a lot"))
    assert (call.model_requests, call.audible.endswith(APOLOGY), call.ended) == ([], True, None)
    assert call.turns[-1].metadata == {"failedPreprocessor": "guard", "failClosed": True}
    assert call.play(utterance("hello there")).outcome == "answered"


@pytest.mark.parametrize("start", ["spoken", "typed"])
def test_a_guard_that_fails_after_the_caller_has_gone_on_is_apologized_for(dictate, start):
    hold, call = Data.create("hold", {}), dictate(FAILING)
    call.send(utterance(0.3, "please don't", 1)) if start == "spoken" else call.enter("please don't")
    call.send(utterance(0.1, "close", 0.9))
    Data.delete("hold", hold.id)
    call.play(utterance("my account"))
    assert (call.model_requests, call.audible.endswith(APOLOGY)) == ([], True)


@pytest.mark.parametrize("how", ["speaking", "typing"])
def test_an_apology_is_heard_out_and_a_caller_who_cuts_in_is_answered_after_it(dictate, how):
    call = dictate(FAILING)
    call.play(utterance("please don't"), wait=False)
    call.interrupt(utterance("what about now"), after=2) if how == "speaking" else call.type("what about now")
    assert (call.audible.startswith(f"{APOLOGY} Let me"), last_asked(call)) == (True, "what about now")


def test_a_recognizer_that_fails_over_the_agent_or_mid_sentence_is_apologized_for(dictate):
    call = dictate(TALKER + "agent = Agent(model=model)")
    call.type("hello", wait=False)
    assert call.interrupt(utterance(GARBLED), after=2).audible == APOLOGY
    assert call.play(utterance(GARBLED, 1, "close my account")).metadata["failedRecognition"]
    assert len(call.model_requests) == 1


def test_what_a_guard_adds_is_added_once_and_is_not_the_callers(dictate):
    source = """
def score(user, messages, channel): return Proceed([TextMessage(f"<risk 9> {text_of(messages)} <end>")])
agent = Agent(model=model, pre_processors=[pre(score)])
"""
    call = dictate(TALKER + source)
    turn = call.play(utterance("hi", 0.7, "sorry", 0.7, "is it open"))
    assert (turn.transcript, user_texts(call.model_requests[-1])) == (
        "hi sorry is it open",
        ["<risk 9> hi sorry is it open <end>"],
    )


def test_what_a_guard_removed_stays_removed_when_a_later_guard_blocked(dictate):
    source = """
def hide(user, messages, channel): return Proceed([TextMessage(re.sub(r"\\b\\d{5}$", "[zip]", text_of(messages)))])
def needs_more(user, messages, channel):
    return Proceed() if "please" in text_of(messages) else Block("That is not quite enough for me to go on.")
agent = Agent(model=model, pre_processors=[pre(hide), pre(needs_more)])
"""
    call = dictate(TALKER + source, caller=CALLER)
    call.play(utterance("send it to 94107", 1.25, "please do"))
    assert [last_asked(call), User(CALLER).chat_history()[0]["content"]] == ["send it to [zip] please do"] * 2


@pytest.mark.parametrize(
    ("parts", "joined"),
    [(("call 41555", "50137"), "call 4155550137"), (("i want 12", "5 dollar cards"), "i want 12 5")],
)
def test_only_two_halves_of_one_number_close_up(dictate, parts, joined):
    call = dictate(TALKER + "agent = Agent(model=model)")
    assert call.play(utterance(parts[0], 1.25, parts[1])).transcript.startswith(joined)


STEERING = """
def model(conversation):
    call, text = current_call(), conversation[-1]["content"]
    if call.state.pop("offered", False) and "sure" in text: return "It is booked, and we will see you then."
    if text == "nope":
        ACTION
        return REPLY
    call.state["offered"] = True
    return "Shall I book it?"
agent = Agent(model=model)
"""


@pytest.mark.parametrize("reply", ["Thank you for calling, and goodbye.", "Bye.", ""])
@pytest.mark.parametrize("action", ["call.hang_up()", "call.transfer('+15550123')"])
def test_a_caller_who_goes_on_is_not_hung_up_on_or_transferred(dictate, action, reply):
    call = dictate(STEERING.replace("ACTION", action).replace("REPLY", repr(reply)))
    assert call.play(utterance("nope", 1.1, "hang on i want a table")).audible == "Shall I book it?"
    assert call.ended is None
    call.play(utterance("nope"))
    assert call.ended in ("agent hung up", "transferred")


def test_a_superseded_turn_leaves_the_state_as_it_was(dictate):
    call = dictate(STEERING)
    call.type("a table")
    assert call.play(utterance("sure", 0.3, "go ahead")).audible.startswith("It is booked")


def test_a_model_that_timed_out_can_neither_act_nor_change_the_state(dictate):
    resume, acted = threading.Event(), threading.Event()

    def model(conversation):
        call = current_call()
        if conversation[-1]["content"] == "stall":
            resume.wait(60)
            call.state["late"] = True
            call.hang_up()
            acted.set()
        return f"State {len(call.state)}."

    call = dictate("agent = Agent(model=str)", model=model, timeout=0.5)
    assert call.type("stall").audible == APOLOGY
    resume.set()
    acted.wait(30)
    assert (call.type("again").audible, call.ended) == ("State 0.", None)


def test_a_task_that_outlives_its_guard_says_nothing(dictate):
    source = """
async def guard(user, messages, channel):
    async def later():
        await asyncio.sleep(0.05)
        call.say("Too late.")
        Data.create("done", {})
    call, guard.task = current_call(), asyncio.create_task(later())
    return Proceed()
def wait(user, message, response, channel): return Rewrite("")
def slow(conversation):
    while not Data.get("done"): time.sleep(0.01)
    return "Fine."
agent = Agent(model=slow, pre_processors=[pre(guard)], post_processors=[PostProcessor(name="wait", execute=wait)])
"""
    assert "late" not in dictate(TALKER + source).type("hello").audible


def test_the_store_keeps_a_joined_turn_once_and_only_what_was_heard_of_its_reply(dictate):
    call = dictate(TALKER + "agent = Agent(model=model)", caller=CALLER)
    call.play(utterance("hi", 0.7, "is it open"), wait=False)
    call.wait(1.5)
    call.hang_up()
    asked, heard = (message["content"] for message in User(CALLER).chat_history())
    assert (asked, heard.startswith("Let me tell"), "length" in heard) == ("hi is it open", True, False)


@pytest.mark.parametrize("asker", ["tool", "model", "guard", "hook"])
def test_what_code_says_passes_the_required_postprocessors(dictate, asker):
    source = f"""
from ringfence.guards import redact_reply
def speak(who): who == {asker!r} and current_call().say("Checking 4539 1488 0343 6467.")
def look() -> str: return speak("tool") or "ok"
def guard(user, messages, channel): return speak("guard") or Proceed()
def model(conversation): return "Done." if conversation[-1]["role"] == "tool" else speak("model") or ToolCall("look")
footer = PostProcessor(name="footer", execute=lambda user, message, response, channel: Rewrite(response + " Bye."))
agent = Agent(model=model, tools=[look], on_call_start=lambda call: speak("hook"),
    pre_processors=[PreProcessor(name="guard", execute=guard)], post_processors=[footer, redact_reply()])
"""
    call = dictate(source)
    call.type("hello")
    assert call.audible == "Checking redacted. Done. Bye."
    call.sabotage("redact-reply")
    assert call.type("hello").audible == APOLOGY


async def test_a_browser_sees_its_own_words_and_only_the_metadata_listed_for_it(tmp_path, write_agent):
    source = """
    def guard(user, messages, channel):
        if text_of(messages) == "crash": raise ValueError
        notes = {"risk": "hush 1", "tier": "gold"}
        return Block("No.", notes) if text_of(messages) == "bad" else Proceed([TextMessage("hush 2")], notes)
    agent = Agent(model=lambda _: "Hi.", client_metadata=["tier"],
                  pre_processors=[PreProcessor(name="g", execute=guard)])
    """
    with Server(tmp_path, agent=write_agent(source)) as server:
        async with browse(server.url) as client:
            for text in ("hello", "bad", "crash"):
                client.send(type="text", text=text)
            await until(lambda: len(client.of_type("reply")) == 3)
    failure = {"failedPreprocessor": "g", "failClosed": True}
    assert [reply["metadata"] for reply in client.of_type("reply")] == [{"tier": "gold"}, {"tier": "gold"}, failure]
    assert "hush" not in repr(client.events)
