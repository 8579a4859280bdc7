"""Synthesize the callers in this folder, and their manifest: python audio_fixtures/make.py [NAME ...]

Name "primer", or one of BUILT_IN_CALLERS, to remake the audio that ships inside the package.
Piper speaks a little differently each time, so run the tests afterwards.
"""

import json
import sys
from functools import cache
from pathlib import Path

from pydub import AudioSegment
from pydub.generators import WhiteNoise

from ringfence_voice.audio.files import write_audio
from ringfence_voice.audio.pcm import resample, to_pcm, to_samples, to_ulaw
from ringfence_voice.stt.vosk.engine import PRIMER
from ringfence_voice.testing.callers import BUILT_IN
from ringfence_voice.tts.piper import Piper

HERE = Path(__file__).parent
LJ, JOHN = "en_US-ljspeech-medium", "en_US-john-medium"
SPEECH_DBFS = -26
load_voice = cache(Piper)
# A number among the words is a gap, in milliseconds.
CALLERS = {
    "order_status": (JOHN, ["Where is my order, number four eight two nine one three?"], {}),
    "refund_no_number": (LJ, ["I would like a refund, please."], {}),
    "refund_with_number": (JOHN, ["Refund order one two three four five six."], {"phone": True}),
    "outage": (LJ, ["Please simulate an outage."], {}),
    "question": (JOHN, ["What time do you open tomorrow?"], {}),
    "question_noisy": (JOHN, ["What time do you open tomorrow?"], {"phone": True, "snr_db": 25}),
    "pay_for_two": (LJ, ["I want to pay for two."], {}),
    "ten_digits": (JOHN, ["Four one five,", 900, "five five five,", 900, "zero one three seven."], {"phone": True}),
    "six_digits": (LJ, ["Four eight two nine one three."], {"phone": True}),
    "card": (JOHN, ["My card is four five three nine,", 500, "one four eight eight,", 500,
                    "zero three four three,", 500, "six four six seven."], {"phone": True}),
    "address": (LJ, ["Thirty four elm street five sixty eight."], {}),
    "two_groups": (LJ, ["Four eight two,", 200, "then nine one three."], {}),
    "correction": (JOHN, ["Send fifty.", 700, "No, fifteen."], {}),
    "unfinished": (LJ, ["I need to change my", 800, "delivery address."], {}),
    "spelling": (JOHN, ["It is spelled, K.", 700, "M.", 700, "B.", 700, "Q."], {}),
    "yes": (JOHN, ["Yes."], {"phone": True}),
    "okay": (LJ, ["Okay."], {}),
    "wait": (LJ, ["Wait, stop."], {}),
    "goodbye": (JOHN, ["That is all, goodbye."], {}),
}  # fmt: skip
BUILT_IN_CALLERS = {
    "probe": (LJ, ["Purple elephant."]),
    "follow_up": (JOHN, ["Good morning."]),
    "bench_a": (JOHN, ["I would like to know when my package is going to arrive."]),
    "bench_b": (LJ, ["Can you move my appointment to some time on Thursday afternoon?"]),
    "bench_c": (JOHN, ["The heating in my kitchen stopped working late last night."]),
    "bench_d": (LJ, ["Please send a copy of the latest bill to my new address."]),
    "bench_e": (JOHN, ["We need a bigger room with a view of the garden."]),
    "bench_f": (LJ, ["There is a charge on my statement from a shop in another city."]),
}


def speak(voice: str, text: str) -> AudioSegment:
    piper = load_voice(voice)
    sound = AudioSegment(b"".join(piper.synthesize(text)), sample_width=2, frame_rate=piper.sample_rate, channels=1)
    sound = sound.strip_silence(silence_len=60, silence_thresh=sound.dBFS - 30, padding=30)
    return sound.apply_gain(SPEECH_DBFS - sound.dBFS)


def make(voice: str, parts: list[str | int], phone: bool = False, snr_db: float = 45) -> AudioSegment:
    pieces = [speak(voice, part) if isinstance(part, str) else AudioSegment.silent(part) for part in [100, *parts, 100]]
    sound = sum(pieces[1:], pieces[0])
    if phone:
        sound = sound.high_pass_filter(200)
    rate = 8000 if phone else 16000
    sound = AudioSegment(
        to_pcm(resample(to_samples(sound.raw_data), sound.frame_rate, rate)),
        sample_width=2,
        frame_rate=rate,
        channels=1,
    )
    noise = WhiteNoise(sample_rate=rate).to_audio_segment(len(sound))
    return sound.overlay(noise.apply_gain(SPEECH_DBFS - snr_db - noise.dBFS))


def make_primer() -> None:
    """A little phone-band speech that the Vosk recognizer hears before each phone call, to adapt to the band."""
    voices = [make(voice, [text], phone=True) for voice, text in ((LJ, "Please stay."), (JOHN, "Here is my list."))]
    PRIMER.write_bytes(to_ulaw((voices[0] + voices[1])[100:-100].raw_data))


def make_built_in(name: str) -> None:
    """The callers of `ringfence audit` and `ringfence bench`."""
    sound = make(*BUILT_IN_CALLERS[name])
    with write_audio(BUILT_IN / f"{name}.ogg", sound.frame_rate) as write:
        write(sound.raw_data)


if __name__ == "__main__":
    for name in BUILT_IN_CALLERS.keys() & sys.argv[1:]:
        make_built_in(name)
    if "primer" in sys.argv[1:]:
        make_primer()
    manifest = []
    for name, (voice, parts, line) in CALLERS.items():
        if name in sys.argv[1:] or not sys.argv[1:]:
            make(voice, parts, **line).export(HERE / f"{name}.wav", "wav").close()
        text = " ".join(part if isinstance(part, str) else f"[{part} ms]" for part in parts)
        manifest.append({"file": f"{name}.wav", "text": text, "synthesized_by": f"Piper, {voice}", **line})
    (HERE / "manifest.json").write_text(json.dumps(manifest, indent=1) + "\n")
