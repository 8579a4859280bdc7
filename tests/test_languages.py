"""An agent's language, a call that changes it, and the agent's own pronunciations."""

import re
import shutil
from contextlib import closing
from dataclasses import fields, replace
from pathlib import Path

import pytest

from dictation import utterance
from ringfence import Agent, Language, Phrases, RingfenceError, TextMessage
from ringfence.api.translations import LANGUAGE_NAMES, TRANSLATIONS
from ringfence_voice.call import other_languages
from ringfence_voice.stt.vosk.engine import Vosk
from ringfence_voice.testing.simulator import Simulator
from ringfence_voice.tts import piper
from ringfence_voice.tts.pyttsx3.engine import Pyttsx3
from ringfence_voice.tts.pyttsx3.host import choose_voice, nearest
from support import APOLOGY, ROOT

SPANISH_APOLOGY = "Lo siento, estoy teniendo problemas en este momento. ¿Podría intentarlo de nuevo?"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return shutil.copy(ROOT / "tests/agents/bilingual.py", tmp_path_factory.mktemp("languages") / "bilingual_line.py")


@pytest.fixture
def call(dial, source, ringfence_simulator):
    call = dial(f"{source}:agent")
    call.parts = ringfence_simulator.engine_for(f"{source}:agent").parts
    module = type(call.parts.recognizer).transcribe.__globals__
    call.said, call.asked, call.loaded = module["said"], module["asked"], module["loaded"]
    call.speak = lambda *parts: call.play(utterance(*parts))
    return call


def test_every_phrase_is_in_every_language():
    assert {each.name for each in fields(Phrases)} <= TRANSLATIONS.keys()
    assert all(texts.keys() == LANGUAGE_NAMES.keys() for texts in TRANSLATIONS.values())
    assert Phrases().apology == Agent(model=str, language="en-GB").phrases.apology == APOLOGY


def test_own_phrases_win_even_with_the_english_words():
    phrases = Agent(model=str, language="es", phrases=replace(Phrases(holding=""), idle="Are you still there?")).phrases
    assert (phrases.apology, phrases.holding, phrases.idle) == (SPANISH_APOLOGY, "", "Are you still there?")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"other_languages": "es"}, "takes a list of strings"),
        ({"other_languages": {"es": "model"}}, "takes a list of codes"),
        ({"other_languages": ["Spanish"]}, "takes a language's code"),
        ({"language": "es", "other_languages": {"ES": Language()}}, "the agent's own"),
        ({"pronounce": ["SQL"]}, "takes a dictionary"),
        ({"pronounce": {" ": "x"}}, "no written words"),
        ({"spell": "ACME"}, "takes a list of strings"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Agent(model=str, **options)


def test_pronunciations_reach_the_voice_and_nothing_else(call):
    assert (call.spoken, call.audible) == ("This is win at A, C, M, E.", "This is Nguyen at ACME.")
    turn = call.type("code")
    assert (turn.spoken, turn.reply) == ("Asking win. win says Q, X, K, P.", "Nguyen says qxkp.")
    assert ("en", "win says Q, X, K, P.") in call.said
    turn = call.type("Nguyen has qxkp at 2:00 PM")
    assert (turn.spoken, turn.reply) == ("win has Q, X, K, P at 2 PM", "Nguyen has qxkp at 2:00 PM")
    assert "This is Nguyen at ACME." in str(turn.model_requests)
    assert call.chat("code").text == "Nguyen says qxkp."


def test_what_one_call_has_spelled_is_not_spelled_on_another(call, dial, source):
    call.type("code")
    call.type("qxkp")
    assert dial(f"{source}:agent").type("qxkp").spoken == "qxkp"


def test_a_number_is_read_by_the_start_of_its_sentence(call):
    assert call.type("And here, at long last, comes your PIN: 4821").spoken.endswith("PIN: 4 8 2 1")


def test_a_key_switches_everything_and_back(call):
    turn = call.press("2#")
    assert (call.language, turn.spoken) == ("es", "dos")
    assert turn.model_requests[0][0] == {"role": "system", "content": "Be brief.\n\nReply in Spanish."}
    turn = call.speak("Nguyen debe veintiún euros")
    assert (turn.transcript, call.asked[-1][0]) == ("Nguyen debe 21 euros", "es")
    assert call.said[-1] == ("es", "nuyen debe veintiún euros")
    assert call.type("fail").audible == SPANISH_APOLOGY
    assert call.type("el secreto").reply == "Lo siento, no puedo ayudarle con eso."
    assert call.type("es swordfish").reply == "es dato oculto"
    card = "cuatro cinco tres nueve uno cuatro ocho ocho cero tres cuatro tres seis cuatro seis siete"
    assert call.speak(card).model_requests[0][-1]["content"] == "[número de tarjeta]"
    assert call.press("1#").model_requests[0][0]["content"] == "Be brief."
    assert (call.speak("twenty one").transcript, call.asked[-1][0]) == ("21", "en")
    assert call.type("fail").audible == APOLOGY


def test_a_card_stays_hidden_across_a_switch(call):
    call.type("my card is 4539 1488 0343")
    call.type("español")
    assert call.type("6467").model_requests[0][-1]["content"] == "[número de tarjeta]"


def test_each_language_has_its_own_phrases_and_keeps_the_agents_silences(call):
    call.press("2#")
    call.wait(13)
    assert call.audible.endswith("¿Hola?")
    call.press("3#")
    call.wait(30)
    assert (call.ended, call.audible.endswith("Êtes-vous toujours là ?")) == ("idle", True)


def test_a_turn_that_the_caller_continues_does_not_switch(call):
    assert call.speak("español", 0.9, "is not for me").transcript == "español is not for me"
    assert call.model_requests[0][0]["content"].endswith("Reply in Spanish.")
    assert (call.language, call.said[-1][0]) == ("en", "en")


def test_a_tool_switches_the_rest_of_its_turn_to_the_nearest_language(call):
    assert (call.type("tool").audible, call.language) == (SPANISH_APOLOGY, "es")


@pytest.mark.parametrize(("words", "value"), [("sí", "yes"), ("claro que sí", "yes"), ("no gracias", "no")])
def test_a_yes_or_no_has_the_same_value_in_any_language(call, words, value):
    call.press("2#")
    call.type("ask")
    assert (call.speak(words).reply, call.asked[-1]) == (f"{value}.", ("es", ["sí", "no"]))


def test_a_language_that_is_neither_declared_nor_shipped_fails_its_turn(call):
    assert (call.press("6#").audible, call.language) == (APOLOGY, "en")


def test_a_language_that_cannot_be_had_is_still_spoken_and_keyed_but_never_misheard(call, caplog):
    assert (call.press("5#").audible, call.language) == ("5", "pt")
    turn = call.speak("olá")
    assert (turn.metadata["failedRecognition"], turn.audible) == (True, TRANSLATIONS["apology"]["pt"])
    assert "There is no recognizer for the language 'pt': no network" in caplog.text
    call.press("1#")
    assert call.speak("hello").reply == "hello"


def test_a_call_does_not_wait_for_a_download(call, monkeypatch):
    try:
        with monkeypatch.context() as patch:
            patch.setattr(other_languages, "VOICE_WAIT_S", 0.01)
            patch.setattr(other_languages, "RECOGNIZER_WAIT_S", 0.01)
            assert call.press("4#").spoken == "vier"
            assert call.speak("hallo").audible == TRANSLATIONS["apology"]["de"]
    finally:
        call.loaded["de"].set()
    call.parts.others._voices.by_language["de"].result(120)
    assert (call.speak("zwanzig").transcript, call.said[-1]) == ("20", ("de", "zwanzig"))


def test_a_declared_language_that_cannot_be_had_stops_the_start(dial, write_agent):
    with pytest.raises(RingfenceError, match="no default Vosk model for the language 'is'"):
        dial(write_agent("agent = Agent(model=str, other_languages=['is'])"))


async def test_text_channels_follow_the_agents_language(open_session):
    source = (
        "from ringfence.guards import *\nagent = Agent(model=str, language='fr', pre_processors=[block_list(['x'])])"
    )
    session = await open_session(source, "api")
    assert (await session.take([TextMessage("x")])).reply == TRANSLATIONS["blocked"]["fr"]


@pytest.mark.parametrize(("language", "voice"), [("zh", "cmn"), ("es-MX", "es-419"), ("pt", "pt-br"), ("pt-PT", "pt")])
def test_espeak_has_a_voice_for_a_language_by_another_name(language, voice):
    names = {each: each for each in ("cmn", "cmn-latn-pinyin", "en-gb", "es", "es-419", "pt", "pt-br")}
    assert choose_voice(nearest(language.lower()), names) == voice


def test_the_real_espeak_reads_chinese_in_chinese():
    with closing(Pyttsx3(language="zh")) as chinese, closing(Pyttsx3()) as english:
        lengths = [len(each.synthesize("你好世界你好世界")[0]) for each in (chinese, english)]
    assert lengths[0] < 0.6 * lengths[1]  # the English voice says "Chinese letter" for each


@pytest.mark.parametrize(("name", "language"), [("cn-0.22", "zh"), ("vn-0.4", "vi"), ("kz-0.15", "kk")])
def test_a_vosk_model_named_by_its_country_gives_its_language(name, language):
    assert Vosk._language_of(None, Path(f"vosk-model-small-{name}")) == language


@pytest.mark.peers
def test_a_piper_voice_whose_nodes_are_only_numbered_speaks(tmp_path, monkeypatch):
    import onnx

    model, settings = piper.voice_files(piper.DEFAULT_VOICE)
    voice = onnx.load(model)
    for number, node in enumerate(voice.graph.node):
        node.name = f"{node.op_type}_{number}"
    onnx.save(voice, tmp_path / "old.onnx")
    shutil.copy(settings, tmp_path / "old.onnx.json")
    monkeypatch.setenv("RINGFENCE_CACHE", str(tmp_path))
    assert len(b"".join(piper.Piper(str(tmp_path / "old.onnx")).synthesize("Hello."))) > 10_000


def test_the_guides_menu_works_with_the_real_voice(dial, write_agent):
    """The English Vosk model stands in for the Spanish one, so this call is keyed and typed."""
    *_, menu, offer = re.findall(r"```python\n(.*?)```", (ROOT / "docs/languages.md").read_text(), re.DOTALL)
    menu = menu.replace("Language(phrases", 'Language(stt_model=os.environ["RINGFENCE_STT_MODEL"], phrases')
    call = dial(write_agent(f"{menu}{offer}agent.on_call_start = on_call_start"), model=lambda _: "Son 21 €.")
    assert (call.spoken, call.language) == ("How can I help? Para español, oprima dos.", "en")
    assert (call.press("2").audible, call.language) == ("¿En qué puedo ayudarle?", "es")
    assert call.type("¿Cuánto es?").spoken == "Son veintiún euros."


def test_the_recognizers_language_serves_an_agent_that_names_none(ringfence_speech, write_agent):
    with Simulator(ringfence_speech.model_copy(update={"stt": "dictation:ears", "language": "es"})) as simulator:
        call = simulator.dial(write_agent("agent = Agent(model=lambda _: 1 / 0)"))
        try:
            turn = call.play(utterance("cuarenta y dos"))
        finally:
            call.hang_up()
    assert (turn.transcript, turn.audible) == ("42", SPANISH_APOLOGY)
