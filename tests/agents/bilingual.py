"""A line with a menu of languages. Its recognizers make no mistakes, and its voices keep what they say."""

import threading

import numpy as np

from ringfence import Agent, Block, Language, Phrases, PreProcessor, Proceed, ToolCall, current_call, text_of
from ringfence.guards import block_list, redact_card_numbers, redact_reply
from ringfence_voice import BatchRecognizer

MENU = {"1": "en", "2": "es", "3": "fr", "4": "de", "5": "pt", "6": "it", "español": "es"}
said, asked = [], []
loaded = {"de": threading.Event()}  # its engines are being downloaded until this is set


def wait_for_download(language):
    if language == "pt":
        raise OSError("no network")
    if language in loaded:
        loaded[language].wait(120)


class Ears(BatchRecognizer):
    reads_every_pause = True

    def with_language(self, language):
        wait_for_download(language)
        ears = Ears()
        ears.language = language
        return ears

    def transcribe(self, pcm, expect):
        from dictation import ears  # which the workers do not need

        asked.append((self.language, list(expect.choices)))
        return ears.transcribe(pcm)


class Mouth:
    sample_rate, language = 16_000, "en"

    def with_language(self, language):
        wait_for_download(language)
        mouth = Mouth()
        mouth.language = language
        return mouth

    def synthesize(self, text):
        said.append((self.language, text))
        return np.random.default_rng(len(said)).integers(-5000, 5000, 24_000, np.int16).tobytes()


def menu(user, messages, channel):
    call, text = current_call(), text_of(messages)
    if text in MENU:
        call.set_language(MENU[text])
    if text == "code":
        call.say("Asking Nguyen.")
        return Block(f"Nguyen says {call.spell('qxkp')}.")
    if text == "ask":
        call.expect_yes_or_no()
    return Block(f"{call.input.value}.") if call.input.value else Proceed()


def switch():
    """Switches to Spanish."""
    current_call().set_language("es-MX")


def model(conversation):
    last = conversation[-1]
    if last["role"] == "tool" or last["content"] == "fail":
        raise RuntimeError
    return ToolCall("switch") if last["content"] == "tool" else last["content"]


agent = Agent(
    model=model,
    persona="Be brief.",
    language="en",
    other_languages={"es": Language(phrases=Phrases(idle="¿Hola?"), pronounce={"Nguyen": "nuyen"})},
    stt=Ears,
    tts=Mouth,
    greeting="This is Nguyen at ACME.",
    pronounce={"Nguyen": "win"},
    spell=["ACME"],
    phrases=Phrases(idle="Anybody?", goodbye=""),
    pre_processors=[PreProcessor(name="menu", execute=menu), block_list(["secreto"]), redact_card_numbers()],
    post_processors=[redact_reply(["swordfish"])],
    tools=[switch],
)
