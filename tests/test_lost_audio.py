"""Audio that the network loses. The calls are on the simulated clock, and their speech is synthesized."""

import random

import pytest
from aiortc.rtp import RtpPacket

from dictation import utterance
from ringfence_voice.audio.pcm import FRAME_S, to_ulaw
from ringfence_voice.listening.gaps import Gaps
from ringfence_voice.transports.sip import rtp, sdp
from ringfence_voice.transports.webrtc.reordering import JitterBuffer
from support import pcm_of

REPEAT = "Sorry, I didn't catch that. Could you say it again?"
PCMU = sdp.read(b"v=0\r\nc=IN IP4 127.0.0.1\r\nm=audio 4000 RTP/AVP 0\r\n")
FRAME = 320
AGENT = """
from ringfence import Agent
agent = Agent(model=lambda _: "Noted. That is a long reply, which goes on for several seconds, and then for some more.")
"""
PRIVATE = """
from ringfence import Agent
def take_pin(digits): return "Done."
agent = Agent(model=lambda _: "Noted.", on_call_start=lambda call: call.private_entry(take_pin, digits=4))
"""


def over_rtp(call, pcm, *, lost=(), unsent=(), late=(), lead_s=2.0):
    """Frames are counted from the start of `pcm`. The sender numbers those that are lost, and not those unsent."""
    line, lead = call._line, round(lead_s / FRAME_S)
    pcm = bytes(lead * FRAME) + pcm + bytes(150 * FRAME)

    async def send():
        receiver, number, delayed = rtp.Receiver(line.call.hear, print, on_loss=line.call.lose), 65_400, []
        for index in range(len(pcm) // FRAME):
            line.clock.advance(FRAME_S)
            line.take(FRAME)
            due, delayed = delayed, []
            if index - lead not in unsent:
                number += 1
                packet = rtp.Packet(0, number % 2**16, index * 160, 7, to_ulaw(pcm[index * FRAME :][:FRAME]))
                if index - lead not in lost:
                    (delayed if index - lead in late else due).insert(0, packet)
            for packet in due:
                receiver.add(packet, PCMU)
            receiver.beat(PCMU)
            await line.call.listener.work.wait()
            await line.call.speaker.work.wait()

    call._run(send())
    call.wait()


@pytest.fixture
def call(dial, write_agent):
    return dial(write_agent(AGENT), phone=True)


def speech(name):
    """Without the silence at its ends."""
    pcm = pcm_of(name, 8000)
    frames = [pcm[at : at + FRAME] for at in range(0, len(pcm) - FRAME, FRAME)]
    loud = [index for index, frame in enumerate(frames) if max(map(abs, memoryview(frame).cast("h"))) > 600]
    return b"".join(frames[loud[0] : loud[-1] + 1])


@pytest.mark.parametrize(
    ("times", "lost"),
    [(1, range(30, 44)), (1, range(-5, 15)), (1, range(70, 130)), (2, range(40, 110)), (1, range(40, 999))],
    ids=["a digit", "the first", "the last", "an outage", "an outage with no end"],
)
def test_an_utterance_with_a_gap_is_asked_for_again(call, times, lost):
    over_rtp(call, speech("six_digits") * times, lost=lost)
    assert (call.turns, call.spoken.count(REPEAT)) == ([], 1)
    assert call.type("and the next turn works").reply.startswith("Noted.")


@pytest.mark.parametrize(
    "line",
    [
        {"lost": range(3, 300, 16), "late": range(8, 300, 16)},
        {"lost": range(-90, -70)},
        {"unsent": {*range(-99, 0), *range(105, 999)}},
    ],
    ids=["scattered loss and jitter", "a burst in silence", "silence suppression"],
)
def test_what_hides_no_word_is_not_asked_about(call, line):
    over_rtp(call, speech("question"), **line)
    assert (["tomorrow" in turn.transcript for turn in call.turns], REPEAT in call.spoken) == ([True], False)


def test_three_percent_of_random_loss_makes_next_to_no_gaps():
    gaps, chance, found = Gaps(), random.Random(0), 0
    for _ in range(round(600 / FRAME_S)):
        found += chance.random() < 0.03 and gaps.lose(FRAME_S)
        gaps.frame_came()  # or what was put in its place
    assert found == 0


def say_with_gap(call, before, after):
    async def lose():
        call._line.call.lose(0.2)

    call.send(utterance(0.3, before))
    call._run(lose())
    call.play(utterance(after))


def test_words_with_a_gap_are_asked_for_even_if_they_were_said_over_the_agent(dictate):
    call = dictate(AGENT)
    call.type("hello", wait=False)
    call.wait(2)
    say_with_gap(call, "do", "cancel my order")
    assert (len(call.turns), call.audible.endswith(REPEAT)) == (1, True)


def test_a_private_entry_with_a_gap_is_begun_again(dictate):
    call = dictate(PRIVATE)
    call.send(utterance(0.3, "one two", 1.5))
    say_with_gap(call, "three", "five")
    assert (call.turns, "again" in call.audible) == ([], True)
    call.send(utterance(0.3, "three four", 1.5))
    assert call.turns == []


def test_webrtc_tells_loss_from_silence_suppression_and_padding():
    buffer, first = JitterBuffer(), 2**32 - 2000
    # Each is a sequence number and a count of frames: DTX after 1, lost audio after 2, and lost padding after 9.
    sent = [(0, 0), (1, 1), (2, 21), (8, 27), (9, 28), (15, 29), (16, 30), (17, 31), (18, 32)]
    for number, frame in sent:
        timestamp = (first + 960 * frame) % 2**32
        buffer.add(RtpPacket(sequence_number=(65_530 + number) % 2**16, timestamp=timestamp, payload=b"x"))
    assert [buffer.lost_before(960 * frame, 960) for _, frame in sent] == [0, 0, 0, 0.1, 0, 0, 0, 0, 0]
