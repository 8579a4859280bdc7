"""The SIP user agent against a scripted peer."""

import asyncio
import contextlib
import hashlib
import random
import re
import socket
from difflib import SequenceMatcher
from types import SimpleNamespace

import pytest

from certificates import Authority
from on_record import call_on_record
from phones import SipPhone, by_sip
from ringfence import RingfenceError
from ringfence.api.party import Party
from ringfence_voice.call.engine import run_engine
from ringfence_voice.outbound import place_call
from ringfence_voice.server.listeners import listen
from ringfence_voice.server.load_table import LoadTable
from ringfence_voice.server.serving import build_server
from ringfence_voice.server.settings import ServerSettings
from ringfence_voice.server.transports import load_transports
from ringfence_voice.transports.protocol import NotPlaced
from ringfence_voice.transports.sip import session_timer, transactions, user_agent
from ringfence_voice.transports.sip.media import Ports
from sip_peer import Sip, sip_phone
from support import SCRIPTED, Server, free_port, until


@pytest.fixture(scope="module")
def pbx_side(tmp_path_factory):
    options = ("--sip-port", "0", "--allow-peers", "127.0.0.1", "--allow-dial", "+1555", "--rtp-ports", "14000-14999")
    with Server(tmp_path_factory.mktemp("sip"), *options) as server:
        yield server
        assert "Traceback" not in server.log


@pytest.fixture
async def peer(pbx_side):
    async with sip_phone(pbx_side.ports["SIP"]) as phone:
        yield phone


async def latest_call(server, turns=1):
    call = await call_on_record(server, turns=turns)
    return call | {"passed": [turn["user"] for turn in call["turns"]]}


async def test_a_repeated_invite_is_one_call_and_the_answer_is_repeated_until_acknowledged(pbx_side, peer):
    calls = pbx_side.log.count(": started")
    invite = peer.compose("INVITE", peer.sdp(), "Record-Route: <sip:192.0.2.1;lr>, <sip:192.0.2.2;lr;x=a%3D>")
    for _ in range(3):
        peer.send(invite)
    await until(lambda: sum(each.code == 200 for each in peer.messages) >= 3)
    answers = [each for each in peer.messages if each.code == 200]
    assert len({(each["to"], each.body) for each in answers}) == 1
    assert (answers[0]["record-route"].count("<"), ";rport=" in answers[0]["via"]) == (2, True)
    assert (await peer.ask("INVITE", peer.sdp())).code == 482
    peer.to = answers[0]["to"]
    peer.send(peer.compose("ACK", sequence=1))
    await until(lambda: len(peer.packets) > 20)
    numbers, times = ([packet[field] for packet in peer.packets] for field in (2, 3))
    assert {(b - a, d - c) for a, b, c, d in zip(numbers, numbers[1:], times, times[1:], strict=False)} == {(1, 160)}
    assert ([(await peer.ask("BYE")).code for _ in range(2)], pbx_side.log.count(": started")) == (
        [200, 481],
        calls + 1,
    )


async def test_cancel(peer):
    peer.send(peer.compose("INVITE", peer.sdp(), branch="z9hG4bK1"))
    peer.send(peer.compose("CANCEL", branch="z9hG4bK1", sequence=1))
    assert [(await peer.final(method, 1)).code for method in ("CANCEL", "INVITE")] == [200, 487]
    assert (await peer.ask("CANCEL")).code == 481


async def test_what_is_refused(pbx_side, peer):
    sdp = peer.sdp()
    for code, request in [
        (200, ("OPTIONS",)),
        (405, ("SUBSCRIBE",)),
        (481, ("BYE",)),
        (420, ("INVITE", sdp, "Require: 100rel")),
        (422, ("INVITE", sdp, "Session-Expires: 30")),
        (488, ("INVITE", peer.sdp("18"))),
        (488, ("INVITE", sdp.replace("RTP/AVP", "RTP/SAVP"))),
        (400, ("INVITE", "not SDP")),
        (400, ("INVITE", sdp, "No colon")),
        (400, ("INVITE", sdp, "Content-Length: 9000")),
        (400, ("INVITE", sdp, "Subject: a\nInjected: b")),
        (513, ("INVITE", sdp + "a=x\r\n" * 9000)),
    ]:
        assert (await peer.ask(*request)).code == code, request[:3]
    assert (await peer.ask("INVITE", "<xml/>", kind="text/xml")).code == 415
    async with sip_phone(pbx_side.ports["SIP"], "127.0.0.9") as stranger:
        assert (await stranger.call()).code == 403


async def test_a_late_offer_in_a_law_with_folded_and_compact_headers_and_keys_by_info(pbx_side, peer):
    headers = ('P-Asserted-Identity: "A <b>,\r\n Zo\xeb" <tel:+1-555-0177>', "s : hello")
    offer = await peer.call(*headers, body="", answer=peer.sdp("8"))
    assert re.search(r"m=audio 14\d\d[02468] RTP/AVP 0 8 9 111 101 110", offer.body)
    for key in ("4", "2", "11"):
        assert (await peer.ask("INFO", f"Signal={key}\r\nDuration=160\r\n", kind="application/dtmf-relay")).code == 200
    peer.codec = 8
    async with SipPhone(peer).running() as phone:
        await until(lambda: phone.sound_at)
    call = await latest_call(pbx_side)
    assert (call["caller"], call["passed"], {packet[1] & 0x7F for packet in peer.packets}) == ("+15550177", ["42"], {8})


async def test_hold_and_a_move_to_another_port_and_codec(pbx_side):
    async with by_sip(pbx_side) as phone, sip_phone(pbx_side.ports["SIP"]) as moved:
        peer, video = phone.peer, "m=video 5000 RTP/AVP 96\r\n"
        await phone.press("700#")
        await until(lambda: phone.sound_at)
        held = await peer.call(direction="sendonly")
        phone.say("question")  # as hold music would be
        await until(lambda: not phone.queued)
        count = len(peer.packets)
        await asyncio.sleep(1)
        assert ("a=recvonly" in held.body, len(peer.packets)) == (True, count)
        phone.muted, moved.on_audio, phone.sound_at = True, phone.hear, 0
        resumed = await peer.call(body=moved.sdp("8") + video)
        await until(lambda: phone.sound_at)
        again = await peer.ask("UPDATE", moved.sdp("8") + video)
        versions = [int(each.body.split()[3]) for each in (held, resumed, again)]
        assert (versions, resumed.body.endswith("m=video 0 RTP/AVP 96\r\n")) == ([2, 3, 3], True)
        await phone.hang_up()
        assert (await latest_call(pbx_side))["passed"] == ["700"]


async def test_a_call_survives_loss_and_reordering_and_ignores_a_stranger(pbx_side):
    chance, late = random.Random(5), []

    def impair(packet):
        if (fate := chance.random()) < 0.05:
            return []
        if fate < 0.15 and not late:
            return late.append(packet) or []
        return [packet, *([late.pop()] if late else []), *[packet] * (fate > 0.97)]

    async with by_sip(pbx_side) as phone, sip_phone(1, "127.0.0.9") as stranger:
        phone.peer.impair, stranger.media_target = impair, phone.peer.media_target
        async with SipPhone(stranger).running() as intruder:
            await intruder.press("9#")
            phone.say("six_digits")
            await until(lambda: phone.sound_at)
        await phone.press("1155#")
        await until(lambda: ": turn 2" in pbx_side.log.rpartition(": started")[2])
        spoken, keyed = (await latest_call(pbx_side, turns=2))["passed"]
        assert (SequenceMatcher(None, spoken, "482913").ratio() > 0.6, keyed, stranger.packets) == (True, "1155", [])


@pytest.mark.parametrize("refusal", [{"REFER": 403}, "486 Busy Here"])
async def test_a_transfer_that_fails_is_explained_and_the_call_goes_on(pbx_side, refusal):
    async with by_sip(pbx_side) as phone:
        if isinstance(refusal, dict):
            phone.peer.answers |= refusal
        else:
            phone.peer.transfer_outcome = refusal
        await phone.press("702#")
        await until(lambda: phone.peer.received("REFER"))
        await until(lambda: phone.quiet_for < 0.1)
        await phone.press("5#")
        await until(lambda: ": turn 2 answered" in pbx_side.log.rpartition(": started")[2])
        assert not phone.closed


async def test_tcp_frames_messages_and_closes_on_what_it_cannot(pbx_side, peer):
    async def exchange(*pieces, count=None):
        reader, writer = await asyncio.open_connection("127.0.0.1", pbx_side.ports["SIP"])
        with contextlib.closing(writer), contextlib.suppress(ConnectionResetError):
            for piece in pieces:
                writer.write(piece.replace(b"/UDP", b"/TCP"))
                await asyncio.sleep(0.02)
            if count:
                return [Sip(await reader.readuntil(b"\r\n\r\n")).code for _ in range(count)]
            return [int(code) for code in re.findall(rb"SIP/2.0 (\d+)", await asyncio.wait_for(reader.read(), 30))]
        return []

    options, invite = peer.compose("OPTIONS"), peer.compose("INVITE", peer.sdp())
    assert await exchange(b"\r\n\r\n" + options + invite[:99], invite[99:-9], invite[-9:], count=4) == [
        200,
        100,
        180,
        200,
    ]
    too_long, no_length = options.replace(b"Length: 0", b"Length: 999999"), options.replace(b"Content-Length", b"X")
    assert await asyncio.gather(*map(exchange, (too_long, no_length, b"x" * 50_000, invite[:-9], b""))) == [
        [513],
        [400],
        [],
        [],
        [],
    ]


@contextlib.asynccontextmanager
async def in_process(open_runtime, speech, **options):
    """A server in this process, whose timers a test can shorten."""
    settings = ServerSettings(port=0, sip_port=0, max_calls=9, allow_dial=("+1555",), **options)
    transports = load_transports(settings)
    with listen(settings, transports) as listeners:
        async with run_engine(await open_runtime(SCRIPTED), speech, None) as engine:
            server = build_server(engine, settings, transports, listeners, LoadTable())
            async with listeners.dispatching(server), contextlib.aclosing(server):
                yield server.context, listeners.ports["sip"]


@pytest.mark.slow
async def test_session_timers_and_an_answer_that_is_never_acknowledged(open_runtime, ringfence_simulator, monkeypatch):
    monkeypatch.setattr(session_timer, "SHORTEST_S", 1)
    monkeypatch.setattr(transactions, "T1", 0.08)

    async def they_refresh_once(peer):
        answer = await peer.call("Supported: timer", "Session-Expires: 9")
        assert (answer["session-expires"], answer["require"]) == ("9;refresher=uac", "timer")
        assert (await peer.ask("UPDATE", "", "Supported: timer", "Session-Expires: 2;refresher=uac")).code == 200

    async def we_refresh_until_they_forget_the_call(peer):
        assert (await peer.call("Session-Expires: 1"))["session-expires"] == "1;refresher=uas"
        await until(lambda: len({each["cseq"] for each in peer.received("ACK")}) >= 2)
        assert not peer.received("BYE")
        peer.answers["INVITE"] = 481

    async def no_ack_and_no_reply_to_bye(peer):
        peer.answers["BYE"] = None
        await peer.ask("INVITE", peer.sdp())
        await until(lambda: len(peer.received("BYE")) > 2)

    async def until_hung_up(scenario):
        async with sip_phone(port) as peer:
            await scenario(peer)
            await until(lambda: peer.received("BYE"))

    async with in_process(open_runtime, ringfence_simulator.speech) as (context, port):
        await asyncio.gather(
            *map(until_hung_up, (they_refresh_once, we_refresh_until_they_forget_the_call, no_ack_and_no_reply_to_bye))
        )
        assert not context.admission.slots


async def test_calling_out_with_a_challenge_a_refusal_and_no_answer(open_runtime, ringfence_simulator):
    def md5(*parts):
        return hashlib.md5(":".join(parts).encode()).hexdigest()

    async def invite(number, **options):
        seen = {each["via"] for each in trunk.received("INVITE")}
        placing = (
            asyncio.create_task(asyncio.to_thread(place_call, number, server=context.url, **options))
            if number
            else None
        )
        return placing, await until(
            lambda: next((each for each in trunk.received("INVITE") if each["via"] not in seen), None)
        )

    async with sip_phone(free_port()) as trunk:
        account = {"sip_server": trunk.address, "sip_user": "shop", "sip_password": "pw", "sip_register_seconds": 0}
        async with in_process(open_runtime, ringfence_simulator.speech, **account) as (context, _):
            trunk.answers["INVITE"] = None
            placing, first = await invite("+15550123", state={"order": 7})
            trunk.respond(first, 407, 'Proxy-Authenticate: Digest realm="a, b", nonce="n", qop="auth,auth-int"')
            _, second = await invite(None)
            given = dict(re.findall(r'(\w+)="([^"]*)"', second["proxy-authorization"]))
            uri = f"sip:+15550123@{trunk.address}"
            assert given["response"] == md5(
                md5("shop", "a, b", "pw"), "n", "00000001", given["cnonce"], "auth", md5("INVITE", uri)
            )
            for _ in range(2):
                trunk.respond(second, 200, body=trunk.sdp("8"))
            call_id, (call,) = await placing, context.engine.calls
            assert (call.id, call.session.state) == (call_id, {"order": 7})
            await until(lambda: trunk.packets and len(trunk.received("ACK")) >= 2)

            placing, busy = await invite("+15550124", wait=True)
            trunk.respond(busy, 486)
            assert (await placing).outcome == "busy"
            placing, wrong = await invite("+15550125")
            trunk.respond(wrong, 404)
            with pytest.raises(RingfenceError, match="404"):
                await placing
            sip = next(each for each in context.transports if each.name == "sip")
            for number, seconds, outcome in (("+15550126", 4, "no_answer"), ("+15550127", 0.2, "failed")):
                placing = asyncio.create_task(sip.dial(Party(called=number, outbound=True), seconds))
                _, ringing = await invite(None)
                if outcome == "failed":  # it is cancelled only once the server has said something
                    await asyncio.wait([placing])
                trunk.respond(ringing, 180)
                await until(lambda via=ringing["via"]: any(each["via"] == via for each in trunk.received("CANCEL")))
                trunk.respond(ringing, 487)
                with pytest.raises(NotPlaced) as refusal:
                    await placing
                assert refusal.value.outcome == outcome
            assert len(context.admission.slots) == 1
        assert trunk.received("BYE")[0]["call-id"] == first["call-id"]


async def test_a_call_outlasts_its_connection_and_its_servers_address_and_can_do_without_srtp(
    open_runtime, ringfence_simulator, tmp_path, monkeypatch
):
    monkeypatch.setattr(user_agent, "KEEP_ALIVE_S", 0.1)
    ca = Authority(tmp_path)
    async with sip_phone(None, over="TLS", listening_tls=ca.server(ca.issue("trunk"))) as trunk:
        options = {"sip_server": trunk.address, "sip_transport": "tls", "sip_ca": ca.file, "allow_peers": "127.0.0.2"}
        async with in_process(open_runtime, ringfence_simulator.speech, **options) as (context, port):
            sip, trunk.answers["INVITE"], trunk.key = context.transports[1], None, None
            placing = asyncio.create_task(sip.dial(Party(called="+15550123", outbound=True), 60))
            for count, (protocol, code) in enumerate([("RTP/SAVP", 488), ("RTP/AVP", 200)]):
                (invite,) = await until(lambda count=count: trunk.received("INVITE")[count:])
                assert (protocol in invite.body, "a=crypto" in invite.body) == (True, code == 488)
                trunk.respond(invite, code, body=trunk.sdp() * (code == 200))
            await placing
            await until(lambda: trunk.packets and trunk.keep_alives)

            async with sip_phone(port, "127.0.0.2", over="TCP") as phone:
                assert (await phone.call()).code == 200
                await until(lambda: len(context.engine.calls) == 2)
                phone.writer.close()
                (call,) = [each for each in context.engine.calls if not each.session.party.outbound]
                call.hang_up()
                await until(lambda: phone.received("BYE"))
                assert len(phone.connections) == 2

            sip.network.server_addresses = set()
            trunk.call_id, trunk.caller = invite["call-id"], invite["to"]
            assert (await trunk.ask("INVITE", trunk.sdp())).code == 403
            trunk.to = invite["from"]
            assert (await trunk.ask("BYE")).code == 200


def test_a_new_process_does_not_begin_at_the_port_to_which_an_old_call_may_still_send():
    def first_port():
        with Ports(SimpleNamespace(family=socket.AF_INET, host="127.0.0.1"), range(10000, 20000, 2)).bind() as udp:
            return udp.getsockname()[1]

    assert len({first_port() for _ in range(20)}) > 10


async def test_the_advertised_address_is_used_and_a_full_port_range_refuses(open_runtime, ringfence_simulator):
    media_port = free_port()
    options = {"sip_advertise": "192.0.2.7", "rtp_ports": f"{media_port}-{media_port + 1}"}
    async with (
        in_process(open_runtime, ringfence_simulator.speech, **options) as (context, port),
        sip_phone(port) as first,
        sip_phone(port) as second,
    ):
        answer = await first.call()
        assert (answer["contact"], first.media_target[1]) == (f"<sip:192.0.2.7:{port}>", media_port)
        assert ("c=IN IP4 192.0.2.7" in answer.body, (await second.call()).code) == (True, 503)
        assert len(context.admission.slots) == 1
