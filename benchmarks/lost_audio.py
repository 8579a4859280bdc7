"""How long a burst of lost packets must be to hide a word or a digit, when the listener is not told of it.

    python benchmarks/lost_audio.py CORPUS --stt-model MODEL

Each spoken number is heard whole, and then with one burst at a random place in it, concealed as on a SIP call.
The set is as `corpus.py` takes it.
"""

import argparse
import random
from collections import Counter
from pathlib import Path

from corpus import BEFORE_S, Clip, Hearing, load_clips

from ringfence.api.actions import Expect
from ringfence_voice.audio.pcm import FRAME_S, PHONE_BAND, size_of, to_pcm, to_samples
from ringfence_voice.transports.sip.rtp import MAX_CONCEALED_FRAMES

FRAME = size_of(FRAME_S, PHONE_BAND)


def words_in(clip: Clip, pcm: bytes, model: Path) -> list[str]:
    hearing = Hearing(clip)
    hearing.listen(model, pcm, Expect())
    return " ".join(heard.input.words or heard.text for _, heard in hearing.turns).split()


def with_burst(pcm: bytes, first: int, frames: int) -> bytes:
    start, size = first * FRAME, frames * FRAME
    last = to_samples(pcm[start - FRAME : start])
    echo = b"".join(to_pcm(last * 0.7**step) for step in range(1, MAX_CONCEALED_FRAMES + 1))
    return pcm[:start] + echo[:size].ljust(size, b"\0") + pcm[start + size :]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--stt-model", type=Path, required=True)
    parser.add_argument("--clips", type=int, default=60)
    parser.add_argument("--ms", type=int, nargs="+", default=[20, 60, 80, 120, 200])
    options, draw = parser.parse_args(), random.Random(0)
    clips = [clip for clip in load_clips(options.corpus) if clip.kind == "numbers"]
    tried, changed, shorter = 0, Counter(), Counter()
    for clip in draw.sample(clips, min(options.clips, len(clips))):
        pcm = clip.on_the_phone()
        if not (whole := words_in(clip, pcm, options.stt_model)):
            continue
        tried, middle = tried + 1, BEFORE_S + draw.uniform(clip.start + 0.1, clip.end - 0.1)
        for ms in options.ms:
            burst = with_burst(pcm, round((middle - ms / 2000) / FRAME_S), round(ms / 1000 / FRAME_S))
            words = words_in(clip, burst, options.stt_model)
            changed[ms] += bool(words) and words != whole
            shorter[ms] += 0 < len(words) < len(whole)
    for ms in options.ms:
        print(f"{ms} ms: other words in {changed[ms]} of {tried}, fewer words in {shorter[ms]}")


if __name__ == "__main__":
    main()
