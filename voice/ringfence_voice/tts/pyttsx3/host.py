"""The process that holds the pyttsx3 engine: a line of JSON text in, a line out when the file is written.

It is run by path, and imports nothing of Ringfence, so that it starts quickly and stays small.
"""

import json
import os
import sys
import threading
import time
from typing import Any

GIVE_UP_S = 30.0
ESPEAK_NAMES = {"zh": "cmn", "no": "nb", "nn": "nb", "pt": "pt-br", "pt-pt": "pt"}


def nearest(tag: str) -> list[str]:
    """The names that a language's voice may have, the best first."""
    code, _, region = tag.partition("-")
    other = "es-419" if code == "es" and region not in ("", "es") else ESPEAK_NAMES.get(tag, ESPEAK_NAMES.get(code))
    return [each for each in (tag if region else None, other, code) if each]


def choose_voice(wanted: list[str], names: dict[str, str]) -> str | None:
    for each in wanted:
        if matches := [name for name in names if each in (name, name.partition("-")[0])]:
            return names[min(matches, key=len)]
    return None


def start_engine(voice: str, language: str) -> Any:
    if sys.platform == "linux":
        import espeakng_loader

        espeakng_loader.load_library()  # once loaded, pyttsx3 finds it under the system library's name
        os.environ["ESPEAK_DATA_PATH"] = espeakng_loader.get_data_path()
    import pyttsx3

    engine = pyttsx3.init()
    give_espeak_true_sizes()
    engine.proxy.setBusy(False)  # so that settings apply now, and not in a race with the first sentence
    engine.setProperty("rate", 175)
    if voice or language != "en":
        names = {
            name.lower().replace("_", "-"): each.id
            for each in engine.getProperty("voices")
            for name in (each.id, *map(str, each.languages))
        }
        if chosen := choose_voice([voice.lower().replace("_", "-")] if voice else nearest(language.lower()), names):
            engine.setProperty("voice", chosen)
        elif voice:
            raise LookupError(f"there is no voice {voice!r}; try a language such as en-us, de or fr")
    return engine


def give_espeak_true_sizes() -> None:
    """pyttsx3 says that a text is ten times its size. espeak copies that much, and now and then crashes."""
    espeak: Any = sys.modules.get("pyttsx3.drivers._espeak")
    if synthesize := getattr(espeak, "cSynth", None):
        espeak.cSynth = lambda text, _size, *rest: synthesize(text, len(text) + 1, *rest)


def wait_for_espeak() -> None:
    """runAndWait begins by cancelling whatever espeak is still doing, be it a sentence or a setting."""
    espeak = sys.modules.get("pyttsx3.drivers._espeak")
    while espeak and espeak.IsPlaying():
        time.sleep(0.001)


def save(engine: Any, text: str, path: str) -> None:
    if sys.platform == "darwin":
        engine.proxy.setBusy(True)  # to begin inside the loop, whose start would take it for finished and stop it
    engine.save_to_file(text, path)
    engine.runAndWait()


def main(path: str, voice: str, language: str) -> None:
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # pyttsx3 prints a line for each file
    try:
        engine = start_engine(voice, language)
    except Exception as error:
        print(json.dumps(str(error)), file=answers)
        return
    finished = threading.Event()

    def answer(problem: str | None) -> None:
        if not finished.is_set():
            print(json.dumps(problem), file=answers)
            finished.set()

    # Answering from the callbacks saves the 10 ms for which runAndWait sleeps.
    engine.connect("finished-utterance", lambda completed, **_: answer(None if completed else "it was cut short"))
    engine.connect("error", lambda exception, **_: answer(type(exception).__name__))
    for line in sys.stdin:
        wait_for_espeak()
        finished.clear()
        save(engine, json.loads(line), path)
        finished.wait(GIVE_UP_S)


if __name__ == "__main__":
    main(*sys.argv[1:])
