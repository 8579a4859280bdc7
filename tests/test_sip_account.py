"""Finding the SIP server, reaching it and logging in, with no calls, so no engine is needed."""

import asyncio
import contextlib
import re
import socket
from types import SimpleNamespace

import dns.asyncresolver
import dns.message
import dns.rcode
import dns.rrset
import pytest

from certificates import Authority
from ringfence import RingfenceError
from ringfence_voice.transports.protocol import NotPlaced
from ringfence_voice.transports.sip import account, locating, transactions
from ringfence_voice.transports.sip.settings import SipSettings
from ringfence_voice.transports.sip.transport import sip_transports
from sip_peer import sip_phone
from support import free_port, until

LOGIN = {"sip_user": "shop", "sip_password": "pw"}
CHALLENGE = 'WWW-Authenticate: Digest realm="r", nonce="n"'


@contextlib.asynccontextmanager
async def user_agent(**options):
    transports, loop = sip_transports(SipSettings(**options)), asyncio.get_running_loop()
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        udp.setblocking(False)
        port = None if options.get("sip_port") is None else udp.getsockname()[1]
        sip = transports[0]
        sip.start(SimpleNamespace(udp=udp, port=port, process_index=0, shared_folder=None, draining=False))
        loop.add_reader(udp, lambda: sip.receive_datagram(*udp.recvfrom(9000)))
        try:
            yield SimpleNamespace(port=port, account=sip._user_agent.account, network=sip.network)
        finally:
            await sip.drain()
            await sip.aclose()
            loop.remove_reader(udp)


@pytest.fixture
async def zone(monkeypatch):
    """SRV records by name, which a DNS server on loopback gives out. With None, it fails."""
    records = {}

    class Server(asyncio.DatagramProtocol):
        def datagram_received(self, data, source):
            response = dns.message.make_response(query := dns.message.from_wire(data))
            name = query.question[0].name
            if found := records.get(name.to_text(True), []):
                response.answer.append(dns.rrset.from_text_list(name, 60, "IN", "SRV", found))
            else:
                response.set_rcode(dns.rcode.SERVFAIL if found is None else dns.rcode.NXDOMAIN)
            server.sendto(response.to_wire(), source)

    server, _ = await asyncio.get_running_loop().create_datagram_endpoint(Server, ("127.0.0.1", 0))
    resolver = dns.asyncresolver.Resolver(configure=False)
    resolver.nameservers, resolver.port = ["127.0.0.1"], server.get_extra_info("sockname")[1]
    monkeypatch.setattr(dns.asyncresolver, "default_resolver", resolver)
    monkeypatch.setattr(locating, "LOOKUP_WITHIN_S", 30)
    hosts, system = {"trunk.test": "127.0.0.8", "localhost": "127.0.0.1"}, socket.getaddrinfo

    def look_up(host, port, family=0, type=0, proto=0, flags=0):  # so that no other DNS server is asked
        return system(hosts.get(host, host), port, family, type, proto, flags | socket.AI_NUMERICHOST)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    yield records
    server.close()


def srv(priority, peer):
    host, port = peer.address.split(":")
    return f"{priority} 1 {port} {host}."


def registrations(peer):
    return list({each["via"]: each for each in peer.received("REGISTER")}.values())


async def test_where_a_name_leads(zone):
    async def places(uri, **options):
        return await locating.locate(locating.hop_to(uri), socket.AF_INET, **options)

    zone["_sips._tcp.trunk.test"] = ["20 0 7002 127.0.0.2.", "10 0 7001 localhost.", "15 0 7003 gone.test."]
    assert await places("sips:trunk.test") == [("127.0.0.1", 7001), ("127.0.0.2", 7002)]
    assert await places("sips:trunk.test:99") == [("127.0.0.8", 99)]
    assert await places("sip:trunk.test") == [("127.0.0.8", 5060)]
    zone["_sips._tcp.trunk.test"], zone["_sip._tcp.trunk.test"] = None, ["0 0 0 ."]
    assert await places("sips:trunk.test") == [("127.0.0.8", 5061)]
    with pytest.raises(OSError, match="DNS did not answer"):
        await places("sips:trunk.test", patient=True)
    with pytest.raises(OSError, match="takes no calls"):
        await places("sip:trunk.test;transport=tcp")
    with pytest.raises(OSError, match="no address"):
        await places("sip:a..b")


async def test_servers_are_tried_in_turn_and_one_that_dns_has_dropped_is_no_longer_let_in(zone, monkeypatch):
    monkeypatch.setattr(transactions, "HURRIED_T1S", 2)
    monkeypatch.setattr(account, "LOOK_UP_EVERY_S", 0.1)
    async with (
        sip_phone(1, "127.0.0.2") as silent,
        sip_phone(1, "127.0.0.3") as stopping,
        sip_phone(1, "127.0.0.4") as working,
    ):
        stopping.answers["REGISTER"], working.answers["REGISTER"] = 503, 200
        zone["_sip._udp.trunk.test"] = [srv(1, silent), srv(2, stopping), srv(3, working)]
        async with user_agent(sip_port=0, sip_server="trunk.test", allow_peers="127.0.0.1", **LOGIN) as ours:
            await until(lambda: registrations(working))
            assert [len(registrations(each)) for each in (silent, stopping)] == [1, 1]
            assert registrations(working)[0].start == "REGISTER sip:trunk.test SIP/2.0"
            assert (await ours.account.dialog_to("+15550123", None)).peer.address[0] == "127.0.0.4"
            zone["_sip._udp.trunk.test"] = [srv(3, working)]
            await until(lambda: len(ours.account._servers) == 1)
            assert (await stopping.ask("OPTIONS")).code == 200  # DNS may give only a few of its addresses each time
            monkeypatch.setattr(account, "TRUSTED_FOR_S", 0)
            await until(lambda: not ours.network.allows("127.0.0.3"))
            assert [(await each.ask("OPTIONS")).code for each in (stopping, working)] == [403, 200]


async def test_a_wrong_password_is_tried_once_and_then_not_for_a_minute(caplog):
    async with (
        sip_phone(1) as pbx,
        user_agent(sip_port=0, sip_server=pbx.address, sip_auth_user="id7", **LOGIN) as ours,
    ):
        for count, challenge in enumerate([CHALLENGE, CHALLENGE + ", stale=TRUE", CHALLENGE], 1):
            await until(lambda count=count: len(registrations(pbx)) == count)
            pbx.respond(registrations(pbx)[-1], 401, challenge)
        await until(lambda: "Trying again in 60 s" in caplog.text)
        last = registrations(pbx)[-1]
        assert (len(registrations(pbx)), last["from"][:10]) == (3, "<sip:shop@")
        assert 'username="id7"' in last["authorization"]

        pbx.answers["INVITE"] = 407
        await ours.account.ask(await ours.account.dialog_to("+15550123", None), "INVITE", [])
        with pytest.raises(NotPlaced, match="has just refused our password"):
            await ours.account.dialog_to("+15550123", None)


@pytest.mark.parametrize(
    ("options", "user"),
    [
        (LOGIN, "shop"),
        (LOGIN | {"sip_register_seconds": 0}, "+15550100"),
        (LOGIN | {"sip_register_seconds": 0, "sip_from_user": "1001"}, "1001"),
        ({}, "+15550100"),
    ],
)
async def test_whom_a_call_is_from(options, user):
    async with sip_phone(1) as pbx, user_agent(sip_port=0, sip_server=pbx.address, **options) as ours:
        assert (await ours.account.dialog_to("+15550123", "+15550100")).local.startswith(f"<sip:{user}@")


async def test_a_response_goes_to_the_port_in_the_via_unless_the_peer_asks_or_is_behind_nat():
    async with user_agent(sip_port=0) as ours, sip_phone(ours.port) as sender, sip_phone(1) as listener:
        port = listener.address.split(":")[1]
        for sent_by, rport, hearer in [
            (listener.address, b"", listener),
            (f"sbc.example:{port}", b"", listener),
            (listener.address, b";rport", sender),
            (f"192.168.1.9:{port}", b"", sender),
        ]:
            sender.address = sent_by
            sender.send(sender.compose("OPTIONS").replace(b";rport", rport))
            assert (await hearer.final("OPTIONS", sender.sequence)).code == 200


async def test_the_server_must_prove_its_name_and_a_closed_connection_is_made_again(tmp_path, zone, caplog):
    ca, other = Authority(tmp_path), Authority(tmp_path, "other")
    options = LOGIN | {"sip_server": "trunk.test", "sip_require_encryption": True, "sip_ca": ca.file}
    for certificate, complaint in [
        (ca.issue("target", "127.0.0.1"), "Hostname mismatch"),  # which only DNS has named
        (ca.issue("old", "trunk.test", days=-1), "expired"),
        (other.issue("stranger", "trunk.test"), "unable to get local issuer"),
    ]:
        async with sip_phone(None, over="TLS", listening_tls=ca.server(certificate)) as pbx:
            zone["_sips._tcp.trunk.test"] = [srv(1, pbx)]
            async with user_agent(**options):
                await until(
                    lambda complaint=complaint: re.search(f"certificate was refused .*{complaint}", caplog.text)
                )
            assert not pbx.messages
    async with sip_phone(None, over="TLS", listening_tls=ca.server(ca.issue("pbx", "trunk.test"))) as pbx:
        zone["_sips._tcp.trunk.test"], pbx.answers["REGISTER"] = [srv(1, pbx)], 200
        async with user_agent(**options):
            for count in (1, 2):
                await until(lambda count=count: len(registrations(pbx)) == count)
                way_back = "<sip:shop@{}:{};transport=tls>".format(*pbx.writer.get_extra_info("peername"))
                assert (registrations(pbx)[-1]["contact"], (await pbx.ask("OPTIONS")).code) == (way_back, 200)
                pbx.writer.close() if count == 1 else None


def test_settings_that_cannot_work_are_refused_by_name(tmp_path):
    ca = Authority(tmp_path)
    ours, tls = ca.issue("ours"), {"sip_tls_port": free_port()}
    for options, complaint in [
        (tls, "--sip-tls-port needs --sip-cert"),
        (tls | {"sip_cert": tmp_path / "none"}, "--sip-cert and --sip-key: No such file"),
        (tls | {"sip_cert": ours, "sip_key": ca.issue("another")}, "its own key"),
        (tls | {"sip_cert": ours, "sip_client_ca": __file__}, "--sip-client-ca .* no certificate"),
        ({"sip_port": 0, "sip_require_encryption": True}, "--sip-port is not encrypted"),
        ({"sip_server": "a", "sip_transport": "tcp", "sip_require_encryption": True}, "needs --sip-transport tls"),
        ({"sip_require_encryption": True}, "needs --sip-tls-port or --sip-server"),
        ({"sip_server": "a"}, "--sip-server needs --sip-port"),
        ({"sip_server": "a:70000", "sip_port": 0}, "from 1 to 65535"),
    ]:
        with pytest.raises(RingfenceError, match=complaint):
            sip_transports(SipSettings(**options))


def test_rtcp_stays_within_the_port_range():
    assert list(SipSettings.read({"rtp_ports": "9001-9006"}).rtp_ports) == [9002, 9004]
    with pytest.raises(RingfenceError, match="--rtp-ports cannot be"):
        SipSettings.read({"rtp_ports": "9001-9002"})
