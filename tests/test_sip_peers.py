"""The SIP user agent against baresip, SIPp and Kamailio."""

import asyncio
import re
import socket
import subprocess

import psutil
import pytest

from certificates import Authority
from phones import RATE, by_sip
from programs import kamailio, running, shipped
from ringfence_voice.audio.files import write_audio
from ringfence_voice.outbound import place_call
from sip_peer import sip_phone
from support import Server, apology_sound, free_port, holdings, likeness, loudness, pcm_of, system_program, until
from test_sip_transfers import AGENT as SWITCHBOARD

pytestmark = pytest.mark.peers

REGISTRAR = """#!KAMAILIO
listen=udp:127.0.0.1:{port}
{modules}
modparam("registrar", "min_expires", 2)
request_route {{
    if (has_totag()) {{
        if (loose_route() || t_check_trans()) t_relay();
        exit;
    }}
    t_check_trans();
    if (is_method("REGISTER") || $fU == "shop") {{
        if (!pv_auth_check("example", "the-password", "0", "0")) {{
            auth_challenge("example", "1");
            exit;
        }}
    }}
    if (is_method("REGISTER")) {{
        save("location");
        xlog("L_ERR", "registered $fU for $hdr(Expires)\\n");
        exit;
    }}
    if (!lookup("location")) {{
        sl_send_reply("404", "Not Found");
        exit;
    }}
    record_route();
    t_relay();
}}
"""
MODULES = "tm sl rr pv xlog textops siputils usrloc registrar auth".split()


def baresip(folder, account, *arguments, said=None, settings=(), port=None):
    """It says "outage" unless told what else, stays on the line, and records what it hears."""
    with write_audio(folder / "said.wav", RATE) as write:
        write(bytes(2 * RATE) + (said or pcm_of("outage", RATE) + bytes(14 * RATE)))
    configuration = [
        *("module_path /usr/lib/baresip/modules", f"sip_listen 127.0.0.1:{port or free_port()}", *settings),
        *("net_interface 127.0.0.1", f"dns_server 127.0.0.1:{free_port()}", f"snd_path {folder}"),
        f"audio_source aufile,{folder}/said.wav",
        *(f"audio_{use} aufile,{folder}/{use}.wav" for use in ("player", "alert")),
        *(f"module {name}.so" for name in ("g711", "srtp", "aufile", "sndfile")),
        *("module_app account.so", "module_app menu.so"),
    ]
    (folder / "config").write_text("\n".join(configuration) + "\n")
    (folder / "accounts").write_text(account + "\n")
    return running(folder, "baresip", "-4", "-f", folder, *arguments)


def heard_in(folder):
    """So far."""
    files = [each for each in folder.glob("dump*dec.wav") if each.stat().st_size > RATE]
    sound = files[0].read_bytes()[44:] if files else b""
    return sound[: len(sound) // 2 * 2]


async def hears(folder, sound):
    async with asyncio.timeout(60):
        while not ((heard := heard_in(folder)) and likeness(heard, sound, RATE) > 0.8):
            await asyncio.sleep(0.5)


async def check_that_baresip_heard_the_apology(folder, server, simulator):
    await until(lambda: "turn 1 failed" in server.log and "ended (caller hung up)" in server.log)
    await hears(folder, await asyncio.to_thread(apology_sound, simulator, RATE))


def sipp(folder, port, *options):
    own = [
        "-i",
        "127.0.0.1",
        "-mi",
        "127.0.0.1",
        "-ci",
        "127.0.0.1",
        "-p",
        free_port(),
        "-mp",
        free_port(),
        "-cp",
        free_port(),
    ]
    command = [system_program("sipp"), f"127.0.0.1:{port}", "-sn", "uac", *own, "-nostdin", "-timeout", "90", *options]
    report = subprocess.run(list(map(str, command)), capture_output=True, text=True, cwd=folder).stdout
    return [int(re.findall(rf"{name} call +\| +\d+ +\| +(\d+)", report)[-1]) for name in ("Successful", "Failed")]


async def test_baresip_dials_in_and_its_own_recording_holds_the_apology(tmp_path, ringfence_simulator):
    with Server(tmp_path, "--sip-port", "0") as server:
        dial = f"/dial sip:agent@127.0.0.1:{server.ports['SIP']}"
        with baresip(tmp_path, "<sip:desk@127.0.0.1>;regint=0;audio_codecs=PCMA", "-e", dial):
            await check_that_baresip_heard_the_apology(tmp_path, server, ringfence_simulator)


async def test_a_hundred_calls_from_sipp_all_complete_and_leave_nothing_behind(tmp_path):
    with Server(tmp_path, "--sip-port", "0", "--max-calls", "10") as server:
        await asyncio.sleep(0.2)
        at_rest = holdings(server)
        assert sipp(tmp_path, server.ports["SIP"], "-m", 100, "-l", 10, "-r", 50) == [100, 0]
        assert sipp(tmp_path, server.ports["SIP"], "-m", 10, "-t", "t1") == [10, 0]
        await until(lambda: server.log.count("ended (caller hung up)") == 110)
        await until(lambda: holdings(server)[0] == at_rest[0] and holdings(server)[1] <= at_rest[1] + 1)
        assert [each.laddr.port for each in server.process.net_connections("udp")] == [server.ports["SIP"]]


async def test_we_register_with_kamailio_and_take_and_place_calls_through_it(tmp_path, ringfence_simulator):
    port, modules = free_port(), "\n".join(f'loadmodule "{name}.so"' for name in MODULES)
    (tmp_path / "registrar.cfg").write_text(REGISTRAR.format(port=port, modules=modules))
    options = ["--sip-port", "0", "--sip-server", f"127.0.0.1:{port}", "--sip-user", "shop", "--allow-dial", "+1555"]
    with kamailio(tmp_path, tmp_path / "registrar.cfg") as registrar:
        (wrong := tmp_path / "wrong").mkdir()
        with Server(wrong, *options, RINGFENCE_SIP_PASSWORD="another") as server:
            await until(lambda: "Check --sip-user and --sip-password" in server.log)
        with Server(tmp_path, *options, "--sip-register-seconds", "4", RINGFENCE_SIP_PASSWORD="the-password") as server:
            account = f"<sip:+15550123@127.0.0.1:{port}>;auth_pass=the-password;answermode=auto;regint=60"
            await until(lambda: registrar.log.read_text().count("registered shop for 4") >= 2)
            assert sipp(tmp_path, port, "-m", 1, "-s", "nobody") == [0, 1]
            with baresip(tmp_path, account, "-e", "/dial shop") as phone:
                await check_that_baresip_heard_the_apology(tmp_path, server, ringfence_simulator)
                call_id = await asyncio.to_thread(place_call, "+15550123", server=server.url)
                await until(lambda: f"{call_id}: turn 1 failed" in server.log)
                server.process.terminate()
                await until(lambda: "registered shop for 0" in registrar.log.read_text())
                server.process.terminate()
                await until(lambda: phone.log.read_text().count("terminated") >= 2)


async def test_the_shipped_dispatcher_spreads_calls_and_passes_over_a_node_that_is_stopping(tmp_path):
    async def place_four_calls():
        for _ in range(4):
            async with sip_phone(port) as peer:
                assert (await peer.call()).code == 200
                await until(lambda peer=peer: peer.packets)
                assert (await peer.ask("BYE")).code == 200
        await asyncio.sleep(0.5)
        return [each.log.count(": started") for each in (first, second)]

    folders, port = [tmp_path / name for name in "ab"], free_port()
    for folder in folders:
        folder.mkdir()
    with Server(folders[0], "--sip-port", "0") as first, Server(folders[1], "--sip-port", "0") as second:
        nodes = {f"10.0.0.1{n}:5060": f"127.0.0.1:{each.ports['SIP']}" for n, each in enumerate((first, second), 1)}
        listed = shipped("dispatcher.list", tmp_path, nodes)
        ours = {
            "192.0.2.10:5060": f"127.0.0.1:{port}",
            "198.51.100.0/24": "127.0.0.0/8",
            "/etc/kamailio/dispatcher.list": listed,
        }
        with kamailio(tmp_path, shipped("kamailio.cfg", tmp_path, ours)):
            await until(lambda: any(each.laddr.port == port for each in psutil.net_connections("udp")))
            async with by_sip(first):  # so that it takes a while to stop
                assert await place_four_calls() == [3, 2]
                first.process.terminate()
                await until(lambda: "stopping" in first.log)
                assert await place_four_calls() == [3, 6]


async def test_baresip_calls_over_tls_with_srtp_through_kamailio_and_gets_a_bye_after_an_idle_close(
    tmp_path, ringfence_simulator
):
    def connections():
        return [each for each in psutil.net_connections("tcp") if each.status == "ESTABLISHED" and node in each.laddr]

    ca, port, node = Authority(tmp_path), free_port(), "127.0.0.3"
    options = ["--phone-host", node, "--sip-tls-port", "0", "--sip-cert", ca.issue("node", node), "--sip-ca", ca.file]
    options += ["--sip-client-ca", ca.file, "--sip-require-encryption", "--workers", "2", "--drain-seconds", "0"]
    with Server(tmp_path, *map(str, options)) as server:
        (listed := tmp_path / "nodes").write_text(f"1 sip:{node}:{server.ports['TLS']};transport=tls\n")
        ours = {
            "192.0.2.10:5061": f"127.0.0.1:{port}",
            "198.51.100.0/24": "127.0.0.1/32",
            "/etc/kamailio/dispatcher.list": listed,
            "/etc/kamailio/certificate.pem": (proxys := ca.issue("proxy")),
            "/etc/kamailio/key.pem": proxys,
            "/etc/kamailio/authorities.pem": ca.file,
            '"connection_timeout", 600': '"connection_timeout", 2',
            '"ds_ping_interval", 2': '"ds_ping_interval", 0',  # or no connection would be idle
        }
        with kamailio(tmp_path, shipped("kamailio.cfg", tmp_path, ours), ("-A", "WITH_TLS", "-N", "1", "-m", "64")):
            await until(lambda: any(each.laddr.port == port for each in psutil.net_connections("tcp")))
            with baresip(
                tmp_path,
                "<sip:desk@127.0.0.1;transport=tls>;regint=0;mediaenc=srtp-mand",
                *("-e", f"/dial sip:agent@127.0.0.1:{port};transport=tls"),
                said=pcm_of("outage", RATE) + bytes(180 * RATE),
                settings=(f"sip_certificate {ca.issue('phone')}", f"sip_cafile {ca.file}"),
            ) as phone:
                await hears(tmp_path, await asyncio.to_thread(apology_sound, ringfence_simulator, RATE))
                assert "SRTP is Enabled" in phone.log.read_text()
                await until(lambda: not connections())
                assert "terminated" not in phone.log.read_text()
                server.process.terminate()
                await until(lambda: "terminated" in phone.log.read_text())
                assert "Connection reset by peer" in phone.log.read_text()  # its words for a BYE


async def test_a_warm_transfer_joins_two_baresips(tmp_path):
    folders, (port, console) = [tmp_path / name for name in ("caller", "person")], (free_port(), free_port())
    for folder in folders:
        folder.mkdir()
    asked, answered = (pcm_of(name, RATE) for name in ("question", "refund_no_number"))
    options = ("--sip-port", "0", "--sip-server", f"127.0.0.1:{port}", "--allow-dial", "+1555")
    with (
        baresip(
            folders[1],
            "<sip:+15550210@127.0.0.1>;regint=0;answermode=auto;audio_codecs=PCMA",
            said=(answered + bytes(RATE)) * 30,
            settings=(f"cons_listen 127.0.0.1:{console}", "module cons.so"),
            port=port,
        ) as person,
        Server(tmp_path, *options, agent=SWITCHBOARD) as server,
        baresip(
            folders[0],
            "<sip:+15550110@127.0.0.1>;regint=0",
            *("-e", f"/dial sip:agent@127.0.0.1:{server.ports['SIP']}"),
            said=(asked + bytes(10 * RATE)) * 15,
        ) as caller,
        socket.socket(type=socket.SOCK_DGRAM) as keypad,
    ):
        await until(lambda: loudness(heard_in(folders[1])) > 100, 60)  # the briefing
        assert likeness(heard_in(folders[0]), answered, RATE) < 0.8
        keypad.sendto(b"/sndcode 1\n", ("127.0.0.1", console))
        await asyncio.gather(hears(folders[0], answered), hears(folders[1], asked))
        assert "ended (transferred)" in server.log
        caller.terminate()
        await until(lambda: "terminated" in person.log.read_text())
