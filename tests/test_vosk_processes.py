"""Vosk's real processes are killed or stopped in mid-call."""

import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from carrier import CREDENTIALS, phone
from ringfence.api.actions import Expect
from ringfence_voice.stt.vosk import host
from ringfence_voice.stt.vosk.engine import Vosk
from ringfence_voice.testing.simulator import Simulator
from support import APOLOGY, SCRIPTED, Server, clip, pcm_of, until, vosk_processes

pytestmark = pytest.mark.slow
REFUND = "i would like a refund please"


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture(scope="module")
def simulator(ringfence_speech):
    with Simulator(ringfence_speech) as own:
        yield own


@pytest.mark.parametrize("with_the_host", [False, True])
async def test_a_crash_in_mid_sentence_costs_that_turn_alone(simulator, with_the_host):
    caller, bystander = (simulator.dial(SCRIPTED, phone=True) for _ in range(2))
    speech = pcm_of("question", 8000)
    caller.send(speech[:16_000])
    its_host = psutil.Process(simulator.engine_for(SCRIPTED).parts.recognizer._model.host._process.pid)
    for each in (victims := [*its_host.children(), *[its_host] * with_the_host]):
        each.kill()
    await until(lambda: all(map(has_ended, victims)))
    assert REFUND in bystander.play(clip("refund_no_number")).transcript
    caller.send(speech[16_000:])
    caller.wait()
    assert [(turn.reply, turn.metadata) for turn in caller.turns] == [
        (APOLOGY, {"failedRecognition": True, "failClosed": True})
    ]
    assert REFUND in caller.play(clip("refund_no_number")).transcript
    for call in (caller, bystander):
        call.hang_up()


async def test_a_decoder_that_hangs_is_killed_and_holds_up_no_other_caller(ringfence_speech):
    def hear(recognition):
        recognition.feed(pcm_of("refund_no_number", 16_000))
        return recognition.transcript(Expect()).text

    vosk = Vosk(ringfence_speech.stt_model)
    caller, bystander = vosk.open(phone_band=False), vosk.open(phone_band=False)
    caller.feed(bytes(3200))
    (hung := psutil.Process(caller._decoder.process.pid)).send_signal(signal.SIGSTOP)
    await until(lambda: hung.status() == psutil.STATUS_STOPPED)
    with ThreadPoolExecutor(vosk.threads) as threads:
        stuck = threads.submit(hear, caller)
        assert threads.submit(hear, bystander).result() == REFUND
        assert isinstance(stuck.exception(), host.DecoderHung)
    await until(lambda: has_ended(hung))
    caller.close()
    assert hear(vosk.open(phone_band=False)) == REFUND


async def test_server_processes_share_one_model_which_is_loaded_again_if_it_is_lost(tmp_path):
    async def speak_to_each():
        before = server.log.count("answered in")
        async with phone(server) as first, phone(server) as second:
            for call in (first, second):
                await call.say("question")
            await until(lambda: server.log.count("answered in") >= before + 2)

    with Server(tmp_path, "--workers", "2", **CREDENTIALS) as server:
        await speak_to_each()
        ours = vosk_processes(server.process)
        family = [server.process, *server.process.children(recursive=True)]
        others = [each for each in family if each not in ours and "ringfence_voice.cli" in " ".join(each.cmdline())]
        assert len(others) == 2
        assert not any("libvosk" in part.path for each in others for part in each.memory_maps())
        assert ours[0].memory_full_info().uss < ours[0].memory_info().rss / 4
        for each in ours:
            each.kill()
        await until(lambda: "the Vosk host ended" in server.log and all(map(has_ended, ours)))
        await speak_to_each()
