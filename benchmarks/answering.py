"""How often an outbound call tells a machine from a person, over an 8 kHz line.

    apt-get install asterisk-core-sounds-{en,es,fr,it,ru}-gsm
    python benchmarks/answering.py CORPUS --stt-model MODEL

The machines are Asterisk's recorded prompts, in the order in which its voicemail plays them. The people are clips from
a set as `corpus.py` takes it. None of them is really answering a phone, so they test timing more than wording.
A person who is asked whether they are still there replies with one recorded word.
"""

import argparse
import random
import statistics
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from corpus import BEFORE_S, Clip, load_clips

from ringfence import Agent
from ringfence_voice import SpeechSettings
from ringfence_voice.audio.files import read_audio
from ringfence_voice.audio.pcm import PHONE_BAND, seconds_in, size_of
from ringfence_voice.audio.tones import tone
from ringfence_voice.testing.simulator import Simulator

EXTENSION = "vm-theperson digits/4 digits/1 digits/7"
VOICEMAILS = (
    f"{EXTENSION} vm-isunavail vm-intro beep",
    f"{EXTENSION} vm-isonphone vm-intro beep",
    "vm-nobodyavail vm-intro beep",
    "vm-intro beep",
    "NAME vm-isunavail vm-intro beep",
    "NAME vm-isonphone vm-intro beep",
)
ANNOUNCEMENTS = ("vm-mailboxfull", "ss-noservice", "vm-nobodyavail", "priv-recordintro beep")
PEOPLE = ("short", "names", "numbers", "orders")
MESSAGE = "Kindly ring us back."
WATCH_S = 8.0  # after the last sound
QUESTION = "still there"


def leave_message(call, kind):
    call.say(MESSAGE)


agent = Agent(model=lambda _: "Noted.", greeting="Good morning. This is about your visit.", on_machine=leave_message)


@dataclass
class Answer:
    kind: str
    name: str
    pcm: bytes
    beeps: bool = False
    reply: bytes = b""


def pause(seconds: float) -> bytes:
    return bytes(size_of(seconds, PHONE_BAND))


def speech(clip: Clip) -> bytes:
    return clip.on_the_phone()[len(pause(BEFORE_S + clip.start)) : len(pause(BEFORE_S + clip.end + 0.05))]


def answers(clips: list[Clip], voices: list[Path], count: int) -> Iterator[Answer]:
    draw, replies = random.Random(0), random.Random(1)
    by_kind = {kind: [clip for clip in clips if clip.kind == kind] for kind in PEOPLE}
    names = [clip for clip in by_kind["names"] if clip.end - clip.start < 5]  # the rest are spelled slowly
    for kind in PEOPLE:
        for clip in draw.sample(by_kind[kind], min(count, len(by_kind[kind]))):
            label = "one word" if kind == "short" else "up to 5 s" if clip.end - clip.start <= 5 else "over 5 s"
            yield Answer(
                f"person: {label}", clip.path.name, speech(clip), reply=speech(replies.choice(by_kind["short"]))
            )
    for sentences, label in ((0, "a word"), (1, "a word and a sentence"), (2, "a word and two sentences")):
        for _ in range(count // 2):
            said = [draw.choice(by_kind["short"]), *draw.sample(by_kind["orders"], sentences)]
            pcm = b"".join(speech(clip) + pause(draw.uniform(0.3, 0.9)) for clip in said) + pause(draw.uniform(0, 2))
            beep = tone([draw.choice([440, 850, 1000, 1400])], draw.uniform(0.25, 0.6), PHONE_BAND, 0.5)
            yield Answer(f"machine: {label}, then a beep", said[-1].path.name, pcm + beep, beeps=True)
    for voice in voices:
        for script in (*VOICEMAILS, *ANNOUNCEMENTS):
            files = [voice / f"{name}.gsm" for name in script.split() if name != "NAME"]
            if all(file.exists() for file in files):
                pcm = speech(draw.choice(names)) + pause(0.4) if "NAME" in script else b""
                pcm += b"".join(piece for file in files for piece in read_audio(file, PHONE_BAND))
                kind = "voicemail" if script in VOICEMAILS else "announcement"
                language = "English" if voice.name.startswith("en") else "another language"
                yield Answer(f"machine: {kind} in {language}", f"{voice.name} {script}", pcm, script.endswith("beep"))


def judge(simulator: Simulator, answer: Answer, snr_db: float | None) -> dict[str, float]:
    sounds = pause(0.6) + answer.pcm
    call = simulator.dial(f"{__file__}:agent", answered_by=sounds, phone=True, snr_db=snr_db, wait=False)
    for _ in range(round(WATCH_S / 0.5)):
        call.wait(0.5)
        if QUESTION in call.audible:
            call.send(pause(0.5) + answer.reply)
            call.wait(WATCH_S)
            break
    outcome, heard, audio = call.outcome, call.audible, bytes(call.agent_audio)
    call.hang_up()
    if answer.kind.startswith("person"):
        first_sound = seconds_in(len(audio) - len(audio.lstrip(b"\0")) - len(sounds), PHONE_BAND)
        is_right = outcome == "answered" and "Good" in heard
        return {"right": is_right, "questioned": QUESTION in heard, **({"wait": first_sound} if is_right else {})}
    found = {"right": outcome == "machine", "greeted": "Good" in heard, "model asked": bool(call.model_requests)}
    found["questioned"] = QUESTION in heard
    at_beep = audio[len(sounds + pause(0.06)) : len(sounds + pause(0.2))]  # a beep is known only once it has ended
    is_whole = heard.endswith(MESSAGE) and not any(at_beep) and any(audio[len(sounds) :])
    return found | ({"whole message after the beep": is_whole} if answer.beeps else {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--stt-model", required=True)
    parser.add_argument("--sounds", type=Path, default=Path("/usr/share/asterisk/sounds"))
    parser.add_argument("--voices", default="*_*", help="a pattern for the folders in --sounds")
    parser.add_argument("--clips", type=int, default=20, help="of each kind of person")
    parser.add_argument("--snr-db", type=float, default=40)
    parser.add_argument("--verbose", action="store_true")
    options = parser.parse_args()
    voices = sorted({each.resolve() for each in options.sounds.glob(options.voices)})
    results = defaultdict(lambda: defaultdict(list))
    with Simulator(SpeechSettings.read({"stt": "vosk", "stt_model": options.stt_model})) as simulator:
        for answer in answers(load_clips(options.corpus), voices, options.clips):
            found = judge(simulator, answer, options.snr_db)
            for name, value in found.items():
                results[answer.kind][name].append(value)
            if options.verbose:
                print(answer.kind, answer.name, f"{seconds_in(len(answer.pcm), PHONE_BAND):.1f} s", found, flush=True)
    for kind, measures in results.items():
        waits = measures.pop("wait", None)
        counts = [f"{name} {sum(values)} of {len(values)}" for name, values in measures.items()]
        print(
            f"{kind}: {', '.join(counts)}"
            + (f", first spoken to after {statistics.median(waits):.1f} s" if waits else "")
        )


if __name__ == "__main__":
    main()
