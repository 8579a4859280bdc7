"""SIP over TLS, on two server processes, against a scripted peer."""

import asyncio
import contextlib
import re
import shutil
import ssl
from types import SimpleNamespace

import pytest

from certificates import Authority
from phones import SipPhone
from ringfence_voice.outbound import place_call
from sip_peer import sip_phone
from support import Server, free_port, until

pytestmark = pytest.mark.peers


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    folder, trunk_port = tmp_path_factory.mktemp("tls"), free_port()
    ca = Authority(folder)
    options = ["--sip-tls-port", "0", "--sip-cert", ca.issue("ours"), "--sip-ca", ca.file, "--sip-client-ca", ca.file]
    options += ["--sip-require-encryption", "--sip-server", f"localhost:{trunk_port}", "--allow-dial", "+1555"]
    options += ["--workers", "2", "--log-format", "json", "--allow-peers", "127.0.0.1"]
    with Server(folder, *map(str, options)) as server:
        theirs = ca.issue("theirs")
        tls = {"over": "TLS", "tls": ca.client(theirs), "listening_tls": ca.server(theirs)}
        yield SimpleNamespace(
            server=server, ca=ca, folder=folder, port=server.ports["TLS"], tls=tls, trunk_port=trunk_port
        )
        assert "Traceback" not in server.log


async def test_who_gets_in(bank):
    async def answer_to_options(tls, host="127.0.0.1"):
        with contextlib.suppress(OSError):
            reader, writer = await asyncio.open_connection("127.0.0.1", bank.port, ssl=tls, local_addr=(host, 0))
            with contextlib.closing(writer):
                writer.write(peer.compose("OPTIONS"))
                return (await reader.read(11)).startswith(b"SIP/2.0 200")
        return False

    async with sip_phone(bank.port, **bank.tls) as peer:
        stranger = Authority(bank.folder, "other").issue("stranger")
        clients = [bank.tls["tls"], bank.ca.client(), bank.ca.client(stranger), None]
        assert [await answer_to_options(each) for each in clients] == [True, False, False, False]
        assert not await answer_to_options(bank.tls["tls"], "127.0.0.9")
        key, peer.key = peer.key, None
        plain = peer.sdp()
        assert (await peer.call()).code == 488
        peer.key = key
        assert (await peer.call())["contact"] == f"<sip:127.0.0.1:{bank.port};transport=tls>"
        assert (await peer.ask("UPDATE", plain)).code == 488
    assert [each.laddr.port for each in bank.server.process.net_connections("udp")] == []


async def test_a_renewed_certificate_is_shown_and_a_broken_one_is_not(bank):
    async def shown():
        async with sip_phone(bank.port, **bank.tls) as peer:
            return peer.writer.get_extra_info("peercert")["subject"][0][0][1]

    before = [await shown() for _ in range(2)]
    (bank.folder / "ours.pem").write_text("half written")
    meanwhile = await shown()
    shutil.copy(bank.ca.issue("renewed"), bank.folder / "ours.pem")
    assert [*before, meanwhile, await shown()] == ["ours", "ours", "ours", "renewed"]


async def test_one_connections_calls_are_spread_and_each_can_be_ended_over_another(bank):
    before, calls = len(bank.server.log), []
    async with sip_phone(bank.port, **bank.tls) as peer:
        first_to = peer.to
        peer.aim = lambda sdp: None  # its calls are silent
        for number in range(4):
            peer.call_id, peer.to = f"call-{number}", first_to
            assert (await peer.call()).code == 200
            calls.append((peer.call_id, peer.to))
        await until(lambda: bank.server.log[before:].count(": started") == 4)
        pids = re.findall(r': started".*"pid": (\d+)', bank.server.log[before:])
        assert sorted(map(pids.count, set(pids))) == [2, 2]
        peer.writer.close()
        await peer.connect(bank.tls["tls"])
        for peer.call_id, peer.to in calls:
            assert (await peer.ask("BYE")).code == 200


@pytest.mark.parametrize("is_genuine", [True, False])
async def test_our_bye_makes_a_new_connection_to_a_peer_that_proves_who_it_is(bank, is_genuine):
    impostor = {"listening_tls": bank.ca.server(bank.ca.issue("impostor", "elsewhere.test"))}
    async with sip_phone(bank.port, **bank.tls | ({} if is_genuine else impostor)) as peer:
        assert (await peer.call()).code == 200
        peer.writer.close()
        async with SipPhone(peer).running() as phone:
            await until(lambda: peer.packets)
            await phone.press("701#")
            await until(lambda: phone.closed if is_genuine else "a BYE was not sent" in bank.server.log)
        assert len(peer.connections) == 1 + is_genuine


async def test_a_call_goes_out_encrypted_or_not_at_all(bank):
    async def place(number):
        placing = asyncio.create_task(asyncio.to_thread(place_call, number, server=bank.server.url))
        return placing, (await until(lambda: [each for each in trunk.received("INVITE") if number in each.start]))[0]

    (tls := bank.tls["listening_tls"]).verify_mode = ssl.CERT_REQUIRED
    async with (
        sip_phone(None, **bank.tls) as trunk,
        await asyncio.start_server(trunk.take_connection, "127.0.0.1", bank.trunk_port, ssl=tls),
    ):
        trunk.answers["INVITE"] = None
        placing, invite = await place("+15550121")
        trunk.respond(invite, 488)
        await asyncio.wait([placing])
        assert ("488" in str(placing.exception()), len(trunk.received("INVITE"))) == (True, 1)
        placing, invite = await place("+15550122")
        trunk.aim(invite.body)
        trunk.respond(invite, 200, body=trunk.sdp())
        call_id = await placing
        await until(lambda: trunk.packets)
        trunk.call_id, trunk.caller, trunk.to = invite["call-id"], invite["to"], invite["from"]
        trunk.server = ("127.0.0.1", bank.port)
        await trunk.connect(bank.tls["tls"])
        assert (await trunk.ask("BYE")).code == 200
        await until(lambda: f"{call_id}: ended (caller hung up)" in bank.server.log)
