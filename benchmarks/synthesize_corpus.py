"""Write a labelled set of synthesized bank and clinic sentences (see corpus.py): python synthesize_corpus.py FOLDER"""

import json
import sys
from pathlib import Path

import numpy as np

from ringfence_voice.audio.files import write_audio
from ringfence_voice.audio.pcm import to_pcm, to_samples
from ringfence_voice.tts.piper import Piper

VOICES = ("en_US-ljspeech-medium", "en_US-john-medium", "en_GB-cori-high")
# Each sentence, and a word that its transcript must hold.
SENTENCES = {
    "What is my balance?": "balance",
    "I lost my card yesterday, and I need a new one sent to my home.": "yesterday",
    "Please move some money from savings to checking.": "money",
    "Can you tell me when my next payment is due?": "payment",
    "There is a charge on my statement that I don't recognize.": "statement",
    "I'd like to speak to someone about a mortgage.": "mortgage",
    "Stop that payment.": "payment",
    "If it isn't too late, I want to cancel the transfer.": "transfer",
    "I'm travelling next week, so please don't block my card.": "week",
    "How much interest did I earn last year?": "interest",
    "I need to make an appointment.": "appointment",
    "Is the doctor available on Thursday afternoon?": "thursday",
    "My daughter has had a fever since Monday, and it's getting worse.": "daughter",
    "Could I get a refill on my prescription?": "prescription",
    "I have to move my visit, because I'm working that day.": "working",
    "Are my test results back yet?": "results",
    "Do you take my insurance?": "insurance",
    "I've been having headaches, mostly in the morning.": "morning",
    "Tomorrow morning works.": "tomorrow",
    "Where should I park when I get there?": "park",
}

if __name__ == "__main__":
    folder, rows = Path(sys.argv[1]), []
    folder.mkdir(parents=True, exist_ok=True)
    for name in VOICES:
        piper = Piper(name)
        for index, (sentence, word) in enumerate(SENTENCES.items()):
            samples, rate = to_samples(b"".join(piper.synthesize(sentence))), piper.sample_rate
            loud = np.flatnonzero(np.abs(samples) > np.abs(samples).max() / 40) / rate
            with write_audio(folder / f"{name}-{index}.wav", rate) as write:
                write(to_pcm(samples))
            rows.append(
                {
                    "file": f"{name}-{index}.wav",
                    "kind": "sentences",
                    "start": loud[0],
                    "end": loud[-1],
                    "expect": [word],
                }
            )
    (folder / "clips.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
