import asyncio
import random
from uuid import uuid4

import pytest

from on_record import call_on_record
from phones import by_audiosocket
from ringfence_voice.audio.pcm import from_alaw, from_ulaw, to_alaw, to_pcm, to_samples, to_ulaw
from ringfence_voice.transports.audiosocket.companding import LawGuesser
from support import Server, noise, pcm_of, until

START = b"\x01\x00\x10" + bytes(16)


@pytest.fixture(scope="module")
def asterisk_side(tmp_path_factory):
    with Server(
        tmp_path_factory.mktemp("audiosocket"), "--audiosocket-port", "0", "--allow-peers", "127.0.0.1"
    ) as server:
        yield server


async def exchange(server, data, source="127.0.0.1", then_close=False):
    """All that the server sends before it closes the connection."""
    reader, writer = await asyncio.open_connection("127.0.0.1", server.ports["AudioSocket"], local_addr=(source, 0))
    writer.write(data)
    if then_close:
        writer.write_eof()
    try:
        return await asyncio.wait_for(reader.read(), 20)
    except ConnectionResetError:
        return b"\0\0\0"
    finally:
        writer.close()


async def test_silence_flows_from_the_first_moment_and_a_connection_must_start(asterisk_side):
    sent = await exchange(asterisk_side, b"")
    frames = (len(sent) - 3) // 323
    assert (sent, 50 < frames < 600) == ((b"\x10\x01\x40" + bytes(320)) * frames + b"\0\0\0", True)


async def test_bad_frames_and_strangers_are_closed_and_no_other_call_notices(asterisk_side):
    async with by_audiosocket(asterisk_side) as bystander:
        bad = [b"GET / HTTP/1.1\r\n", b"\x01\x00\x02ab", START + b"\x10\xff\xff", START + b"\x10\x00\x01a"]
        bad += [START + b"\x03\x00\x01<", START + b"\x42\x00\x00", START + (b"\x10\x1f\x40" + bytes(8000)) * 200]
        for sent in await asyncio.gather(*(exchange(asterisk_side, data) for data in bad)):
            assert sent.endswith(b"\0\0\0")
        assert await exchange(asterisk_side, START, source="127.0.0.9") == b"\0\0\0"
        await bystander.press("1#")
        await until(lambda: bystander.sound_at)
    assert ("127.0.0.9 is not in --allow-peers" in asterisk_side.log, "Traceback" in asterisk_side.log) == (True, False)


async def test_an_unannounced_call_is_anonymous_cannot_transfer_and_may_be_wideband(asterisk_side):
    async with by_audiosocket(asterisk_side, str(uuid4())) as phone:
        await phone.press("702#")
        await until(lambda: phone.sound_at and phone.quiet_for > 1)
        pcm = pcm_of("six_digits", 16000)
        for offset in range(0, len(pcm), 640):
            phone.write(0x12, pcm[offset : offset + 640])
        await until(lambda: phone.quiet_for < 0.5)
        call = await call_on_record(asterisk_side, turns=2)
    assert (call["caller"], call["ended_at"], call["turns"][-1]["user"]) == (None, None, "482913")


async def test_random_and_truncated_frames_end_only_in_a_hang_up(asterisk_side):
    chance = random.Random(7)

    def frame():
        kind, size = chance.choice([0x01, 0x03, 0x10, 0x10, 0x10, 0x13, 0x18, 0xFF]), chance.choice([0, 1, 2, 16, 320])
        return bytes([kind]) + size.to_bytes(2) + chance.randbytes(size)

    for _ in range(40):
        data = (START + b"".join(frame() for _ in range(5)))[: chance.randrange(1200)]
        assert (await exchange(asterisk_side, data, then_close=True)).endswith(b"\0\0\0")
    assert "Traceback" not in asterisk_side.log


def guessed(data, size):
    law = LawGuesser()
    return b"".join(law.to_pcm(data[at : at + size]) for at in range(0, len(data), size))


@pytest.mark.parametrize(("name", "encode", "decode"), [("μ-law", to_ulaw, from_ulaw), ("A-law", to_alaw, from_alaw)])
def test_g711_that_claims_to_be_linear_is_decoded_and_named_once(caplog, name, encode, decode):
    sent = encode(noise(0.2, 8000, 30) + pcm_of("six_digits", 8000))
    assert (guessed(sent, 160) == decode(sent), caplog.text.count(name), len(caplog.records)) == (True, 1, 1)


def test_linear_audio_is_left_alone_however_loud(caplog):
    for gain in (1, 5, 1000):
        pcm = to_pcm(to_samples(pcm_of("six_digits", 8000) + noise(1, 8000, 3000)) * gain)
        assert (guessed(pcm, 320) == pcm, caplog.text) == (True, "")


async def test_a_call_in_mu_law_is_understood(asterisk_side):
    async with by_audiosocket(asterisk_side) as phone:
        phone.send = lambda frame, send=phone.send: send(to_ulaw(frame))
        phone.say("outage")
        await until(lambda: "turn 1 failed" in asterisk_side.log.rpartition(": started")[2])
    assert "c(slin)" in asterisk_side.log
