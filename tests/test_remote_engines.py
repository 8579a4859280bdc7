"""What a call does around any remote engine: one upload, the local engine's takeover, and private entries."""

import asyncio
import shutil
import time
from contextlib import ExitStack
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ringfence import Agent, Data, Language, RingfenceError
from ringfence.api.actions import EnterPrivately
from ringfence_voice import BatchRecognizer, SpeechSettings, Transcript
from ringfence_voice.audio.pcm import WIDEBAND, seconds_in, size_of
from ringfence_voice.call import events as e
from ringfence_voice.call.floor import Floor
from ringfence_voice.call.privacy_screen import PrivacyScreen
from ringfence_voice.call.speech_engines import SpeechEngines
from ringfence_voice.testing.simulator import Simulator
from ringfence_voice.tts.renderer import Renderer
from support import APOLOGY, ROOT, clip, noise, pcm_of


@pytest.fixture(scope="module")
def agents(tmp_path_factory):
    """Each has a module of its own, and so engines of its own."""
    folder, variables = (
        tmp_path_factory.mktemp("remote"),
        {"agent": "agent", "streaming": "streaming", "alone": "agent"},
    )
    source = ROOT / "tests/agents/remote.py"
    return {name: f"{shutil.copy(source, folder / f'remote_{name}.py')}:{each}" for name, each in variables.items()}


@pytest.fixture
def remote(ringfence_simulator, dial, agents):
    """Places a call, and gives it its engines as `ears` and `mouth`, with nothing remembered."""

    def place(name="agent", **options):
        call = dial(agents[name], **options)
        call.parts = parts = ringfence_simulator.engine_for(agents[name]).parts
        call.ears, call.mouth = parts.recognizer.chosen, parts.voice.synthesizer
        call.ears.__init__()
        if name == "agent":
            call.mouth.texts.clear()
            call.mouth.fault, call.mouth.fault_after_s, call.mouth.stopped = None, 0, 0
        return call

    return place


@pytest.mark.parametrize("name", ["card", "ten_digits", "unfinished"])
def test_an_utterance_with_pauses_is_sent_once(remote, name):
    call = remote()
    call.ears.texts = ["My number is four one five, five five five, zero one three seven."]
    assert call.play(clip(name)).transcript == "My number is 4155550137."
    assert len(call.ears.uploads) == 1


def test_a_caller_who_goes_on_after_the_upload_has_only_the_rest_sent(remote):
    call = remote()
    call.ears.texts = ["It is 415.", "5550137."]  # the local recognizer hears a whole question, so the pause is short
    speech = pcm_of("question", WIDEBAND) + bytes(size_of(0.7, WIDEBAND)) + pcm_of("wait", WIDEBAND)
    assert call.play(speech).transcript == "It is 4155550137."
    assert len(call.ears.uploads) == 2
    assert sum(map(len, call.ears.uploads)) < len(speech) + size_of(0.6, WIDEBAND)


def test_a_part_for_which_a_service_gives_no_words_is_not_dropped(remote):
    call = remote()
    call.ears.texts = ["It is 415.", ""]
    call.play(pcm_of("question", WIDEBAND) + bytes(size_of(0.7, WIDEBAND)) + pcm_of("wait", WIDEBAND))
    assert call.turns[-1].transcript.endswith("wait stop")


def test_a_turn_that_is_cut_off_is_still_sent(dial, write_agent):
    source = """
    from ringfence_voice import BatchRecognizer, Transcript
    class Ears(BatchRecognizer):
        def transcribe(self, pcm): return Transcript("my own words")
    agent = Agent(model=lambda _: "Fine.", stt=Ears(), pacing=Pacing(max_turn=1))
    """
    call = dial(write_agent(source))
    call.play(clip("order_status"))
    assert call.turns[0].transcript == "my own words"


def test_a_knock_is_not_sent(remote):
    call = remote()
    assert (call.play(noise(0.1, WIDEBAND, 6000)).outcome, call.ears.uploads) == ("none", [])


def test_the_local_recognizer_takes_the_turn_on_which_a_service_fails(remote):
    call = remote()
    call.ears.fault = "raise"
    assert call.play(clip("question")).transcript == "what time do you open tomorrow"
    call.ears.fault = None
    assert call.play(clip("question")).transcript == "Heard far away."


def test_with_no_local_engines_a_failure_is_apologized_for_and_an_entry_is_not_sent(
    ringfence_speech, ringfence_store, agents
):
    settings = ringfence_speech.model_copy(update={"local_stt": "off", "local_tts": "off"})
    with Simulator(settings) as simulator, ExitStack() as held:
        call = simulator.dial(agents["alone"], store=ringfence_store)
        held.callback(call.hang_up)
        parts = simulator.engine_for(agents["alone"]).parts
        ears, mouth = parts.recognizer.chosen, parts.voice.synthesizer
        ears.__init__()
        call.play(clip("card"))
        assert len(ears.uploads) == 1
        ears.fault = "raise"
        assert call.play(clip("question")).audible == APOLOGY
        ears.__init__()
        mouth.fault = "raise"
        assert call.type("say Hello there.").audible == APOLOGY
        mouth.fault = None
        call.type("pay")
        call.play(clip("six_digits"))
        call.press("482913")
        assert (ears.uploads, [each.data["digits"] for each in Data.get("entries")]) == ([], ["482913"])


@pytest.mark.parametrize("name", ["agent", "streaming"])
def test_a_private_entry_and_a_repeat_of_it_are_heard_here_alone(remote, name):
    call = remote(name)
    call.type("pay", wait=False)
    call.interrupt(clip("six_digits"), after=0.3)  # the turn that asks is still open
    assert [each.data["digits"] for each in Data.get("entries")] == ["482913"]
    call.wait(3)
    assert "482913" not in call.play(clip("order_status")).transcript
    assert call.ears.uploads == []
    assert call.play(clip("question")).transcript == "Heard far away."
    sent = seconds_in(sum(map(len, call.ears.uploads)), WIDEBAND)
    assert sent < seconds_in(len(pcm_of("question", WIDEBAND)), WIDEBAND) + 0.6


def test_what_may_be_sent_around_a_private_entry():
    floor, deciding = Floor(Agent(model=print).pacing, 0), [True]
    screen = PrivacyScreen(floor, lambda: bool(deciding))

    def verdicts(*texts):
        return [screen.may_stream(), *map(screen.may_send, texts)]

    screen.speech_started(1)
    assert verdicts("and also", "it is 73") == [False, True, False]  # the last turn may yet ask for an entry
    deciding.clear()
    assert verdicts("it is 73") == [True, True]
    floor.handle(EnterPrivately("app:take", 6), 2)
    screen.heard(2)
    for key in "739102":
        floor.handle(e.KeyPressed(key), 3)
    screen.heard(9)
    assert verdicts("hello") == [False, False]  # the utterance has the keys' tones
    screen.speech_started(10)
    assert verdicts("hello") == [False, False]  # the entry has had no reply
    floor.entries.spill.answered(aloud=True)
    screen.speech_started(20)
    assert verdicts("hello", "order 556677", "it was 739602", "910") == [False, True, True, False, False]


@pytest.mark.parametrize("after_s", [0, 1])
def test_the_local_voice_says_all_of_a_reply_on_which_a_service_fails(remote, after_s):
    call = remote()
    call.mouth.fault, call.mouth.fault_after_s = "raise", after_s
    reply = f"This sentence breaks off after {after_s} seconds. Here is another."
    turn = call.type(f"say {reply}")
    assert (turn.audible, turn.metadata, len(call.mouth.texts)) == (reply, {}, 1)
    call.mouth.fault = None
    assert (call.type(f"say {reply}").audible, len(call.mouth.texts) > 1) == (reply, True)


def test_a_sentence_that_breaks_off_after_it_was_partly_heard_is_apologized_for_and_not_said_again(remote):
    call = remote()
    call.mouth.fault, call.mouth.fault_after_s = "wait", 6
    call.type("say " + "on and " * 30 + "off. Never said.", wait=False)
    call.wait(1)
    call.mouth.fault = "raise"
    call.wait()
    (turn,) = call.turns
    assert turn.audible.endswith(APOLOGY)
    assert turn.audible.count("on and") <= 30 and "Never" not in turn.audible


def test_an_interruption_stops_a_voice(remote):
    call = remote()
    call.mouth.fault, call.mouth.fault_after_s = "stall", 6
    call.type("say " + "on and " * 30 + "on.", wait=False)
    call.interrupt(clip("wait"), after=0.1)
    deadline = time.monotonic() + 30
    while not call.mouth.stopped and time.monotonic() < deadline:
        time.sleep(0.01)
    assert call.mouth.stopped == 1


def pieces(cuts):
    pcm = noise(0.2, WIDEBAND, 3000)
    edges = [0, *sorted(cuts), len(pcm)]
    return [pcm[start:end] for start, end in pairwise(edges)]


async def each_of(items):
    for item in items:
        yield item


async def all_of(items):
    return b"".join(items)


@given(st.lists(st.integers(0, 6400), max_size=30), st.sampled_from([list, b"".join, each_of, all_of]), st.booleans())
def test_a_voice_may_give_any_number_of_bytes_in_any_way(cuts, form, is_remote):
    class Mouth:
        sample_rate, remote = WIDEBAND, is_remote

        def synthesize(self, text):
            return form(pieces(cuts))

    async def render():
        return b"".join([piece async for piece in renderer.render("Hello", WIDEBAND)])

    renderer = Renderer(Mouth())
    assert asyncio.run(render()) == b"".join(pieces([]))
    renderer.close()


class Ears(BatchRecognizer):
    def __init__(self, language="en"):
        self.language, self.reads_every_pause = language, True

    def transcribe(self, pcm):
        return Transcript("")

    def with_language(self, tag):
        return Ears(tag[:2])


ears = Ears("it")


def test_a_flag_beats_the_agents_choice_which_beats_a_variable(monkeypatch):
    monkeypatch.setenv("RINGFENCE_STT", f"{__name__}:ears")
    mine = Ears()
    assert SpeechEngines(SpeechSettings.read({})).recognizer(Agent(model=print)) is ears
    assert SpeechEngines(SpeechSettings.read({})).recognizer(Agent(model=print, stt=mine)) is mine
    assert (
        SpeechEngines(SpeechSettings.read({"stt": f"{__name__}:ears"})).recognizer(Agent(model=print, stt=mine)) is ears
    )
    with pytest.raises(RingfenceError, match="The agent's `stt` must be a Recognizer"):
        SpeechEngines(SpeechSettings()).recognizer(Agent(model=print, stt=object()))


def test_one_server_holds_engines_for_several_languages():
    engines = SpeechEngines(SpeechSettings(tts="cartesia", tts_url="http://127.0.0.1:1", voice="ada"))
    others = {"pt-BR": Language(), "es": Language(stt=ears, voice="eva")}
    agent, tags = Agent(model=print, language="fr", stt=Ears, other_languages=others), (None, "fr", "pt-BR", "es")
    assert [engines.recognizer(agent, tag).language for tag in tags] == ["fr", "fr", "pt", "es"]
    assert engines.recognizer(agent, "fr") is engines.recognizer(agent)
    voices = [engines.synthesizer(agent, tag) for tag in tags]
    assert [(each.language, each.voice) for each in voices[1:]] == [("fr", "ada"), ("pt", "ada"), ("es", "eva")]
