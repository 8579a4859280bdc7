import io
import os
import re
import wave
from pathlib import Path

import numpy as np
import pytest

from ringfence import RingfenceError
from ringfence.api.actions import Withdraw
from ringfence_voice.call.call_log import CallLog
from ringfence_voice.testing.simulator import Simulator
from support import SCRIPTED, apology_sound, clip, likeness, pcm_of

KEPT = Path(__file__).with_name("recorded_calls")


def sides_of(path):
    with wave.open(str(path)) as file:
        both = np.frombuffer(file.readframes(file.getnframes()), np.int16)
    return both[::2].tobytes(), both[1::2].tobytes()


@pytest.fixture(scope="module")
def recorded(ringfence_speech, tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded") / "calls"
    with Simulator(ringfence_speech.model_copy(update={"record": folder})) as simulator:
        call = simulator.dial(SCRIPTED, phone=True, caller="+15550100")
        call.play(clip("question"))
        call.type("outage")
        call.type("pin")
        call.play(clip("six_digits"))
        call.press("12#")
        call.hang_up()
    (path,) = folder.glob("*.wav")
    return path


def test_both_sides_are_kept_without_the_private_entry(recorded, ringfence_simulator):
    caller, agent = sides_of(recorded)
    assert likeness(caller, pcm_of("question", 8000), 8000) > 0.95
    assert likeness(agent, apology_sound(ringfence_simulator, 8000), 8000) > 0.85
    assert not any(caller[5 * 16000 :])
    log = recorded.with_suffix(".jsonl").read_text()
    assert ("tomorrow" in log, "[private entry]" in log, "482913" in log) == (True, True, False)
    assert {os.stat(path).st_mode & 0o777 for path in recorded.parent.iterdir()} == {0o600}


def test_a_replay_finds_no_change_and_then_a_regression(recorded, replay_call):
    assert replay_call(SCRIPTED, recorded, private=["482913"]) == []
    changed = replay_call(SCRIPTED, recorded, private=["4821"])
    assert changed == ["turn 4: reply was 'That is wrong.', is 'That is right.'"]
    with pytest.raises(RingfenceError, match="has 1 private entries"):
        replay_call(SCRIPTED, recorded)


def test_a_call_recorded_in_format_1_still_replays(replay_call):
    assert replay_call(SCRIPTED, KEPT / "format_1.wav") == []


def test_a_disk_that_fails_does_not_end_the_call(ringfence_speech, tmp_path, caplog):
    with Simulator(ringfence_speech.model_copy(update={"record": tmp_path / "gone"})) as simulator:
        simulator.engine_for(SCRIPTED)
        (tmp_path / "gone").rmdir()
        call = simulator.dial(SCRIPTED)
        assert call.type("hi").outcome == "answered"
        call.hang_up()
    assert "cannot record" in caplog.text


def test_a_withdrawal_reaches_its_own_turns_at_once_and_older_ones_at_the_end():
    log = CallLog(file := io.BytesIO())
    for text in ("1488", "hello", "again", "4539 1488", "0343 6467"):
        log.add({"type": "transcript", "text": text}, 0)
    log.withdraw(Withdraw("4539148803436467", "X", turns=1))
    assert re.findall(rb"\d+", file.getvalue()) == [b"1488"]
    log.redact([])
    assert re.findall(rb"\d+", file.getvalue()) == []
