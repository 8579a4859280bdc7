"""Passes labelled recordings through SIP's codecs and jitter buffer, and has `ringfence hear` judge what comes out.

python benchmarks/sip_codecs.py CORPUS app.py:agent
"""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from ringfence_voice.audio.codecs import CODECS
from ringfence_voice.audio.files import read_audio, write_audio
from ringfence_voice.audio.pcm import FRAME_S, resample, size_of, to_pcm, to_samples
from ringfence_voice.transports.sip import rtp, sdp

KINDS = ("numbers", "short")
JITTER_S = 0.03
LINES = {  # the codec, the rate of the speech that it is given, and the share of packets that are lost
    "G.711": ("pcmu/8000", 8000, 0),
    "G.722": ("g722/8000", 16_000, 0),
    "Opus": ("opus/48000", 16_000, 0),
    "G.722 from the phone network": ("g722/8000", 8000, 0),
    "G.711, jitter and 3% loss": ("pcmu/8000", 8000, 0.03),
    "Opus, jitter and 3% loss": ("opus/48000", 16_000, 0.03),
}


def carried(pcm: bytes, codec: str, loss: float, chance: random.Random) -> bytes:
    rate, heard = CODECS[codec].rate, bytearray()
    theirs, size = sdp.Description(None, 0, codec, 96, None, "sendrecv", {96: codec}), size_of(FRAME_S, rate)
    sender, receiver = rtp.Sender(codec, rate), rtp.Receiver(heard.extend, print, rate)
    packets = [sender.pack(pcm[at : at + size], theirs) for at in range(0, len(pcm) - size, size)]
    arrivals = [(at * FRAME_S + chance.uniform(-1, 1) * JITTER_S * bool(loss), each) for at, each in enumerate(packets)]
    for _, data in sorted(each for each in arrivals if chance.random() >= loss):
        receiver.add(rtp.unpack(data), theirs)
    return bytes(heard)


def main(corpus: Path, agent: str) -> None:
    labels = [row for row in map(json.loads, (corpus / "clips.jsonl").read_text().splitlines()) if row["kind"] in KINDS]
    for name, (codec, band, loss) in LINES.items():
        rate, chance = CODECS[codec].rate, random.Random(0)
        with tempfile.TemporaryDirectory() as folder:
            for row in labels:
                pcm = to_pcm(resample(to_samples(b"".join(read_audio(corpus / row["file"], band))), band, rate))
                (path := Path(folder, row["file"])).parent.mkdir(exist_ok=True)
                with write_audio(path, rate) as write:
                    write(carried(pcm, codec, loss, chance))
            (listed := Path(folder, "clips.jsonl")).write_text("\n".join(map(json.dumps, labels)))
            command = [Path(sys.executable).with_name("ringfence"), "hear", listed, "--agent", agent, "--json"]
            said = subprocess.run([*command, *["--wideband"] * (rate > 8000)], stdout=subprocess.PIPE, text=True).stdout
            print(name, said.splitlines()[-1], flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
