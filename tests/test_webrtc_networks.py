"""Chromium and Firefox, calling through real NATs in network namespaces."""

import base64
import re
import socket

import pytest
from aioice import stun
from playwright.sync_api import expect

from chromium import EAVESDROP, button, chromium, seconds_of_sound, send, start_call
from firefox import firefox
from network import internet
from programs import running, shipped
from support import APOLOGY, Server, clip

pytestmark = pytest.mark.peers
KEY = "k" * 20
# A microphone that says a recording when it is told to, so that no test depends on how soon a call connects.
MICROPHONE = """{
  const sound = new AudioContext(), microphone = sound.createMediaStreamDestination();
  const quiet = new ConstantSourceNode(sound, { offset: 0 });
  quiet.connect(microphone);
  quiet.start();
  navigator.mediaDevices.getUserMedia = async () => microphone.stream;
  window.speak = async (wav) => {
    const buffer = await sound.decodeAudioData(Uint8Array.from(atob(wav), (each) => each.charCodeAt(0)).buffer);
    const voice = new AudioBufferSourceNode(sound, { buffer });
    voice.connect(microphone);
    voice.start();
  };
  null;
}"""
ASK = f"speak('{base64.b64encode(clip('question').read_bytes()).decode()}')"


@pytest.fixture(scope="module")
def net():
    with internet() as net:
        yield net


@pytest.fixture(autouse=True)
def good_link(net):
    net.link.delay = net.link.jitter = net.link.loss = 0


def serve(net, folder, *options):
    with net.server.entered():
        server = Server(folder, *options, RINGFENCE_API_KEY=KEY)
    server.site = f"http://{net.server.public_address}:{server.port}"
    server.page = f"{server.site}/#token={KEY}"
    return server


@pytest.fixture(scope="module")
def cloud(net, tmp_path_factory):
    options = ("--host", "0.0.0.0", "--webrtc-advertise", net.server.public_address, "--webrtc-ports", "20000-20009")
    with serve(net, tmp_path_factory.mktemp("cloud"), *options) as server:
        yield server
        assert "a background task failed" not in server.log


def test_chromium_calls_over_a_bad_link_and_outlasts_an_outage(net, cloud):
    assert "UDP ports 20000-20009 on 10.0.0.2, advertised as 203.0.113.1\n" in cloud.banner + "\n"
    net.link.delay, net.link.jitter, net.link.loss = 0.15, 0.03, 0.03
    with net.caller.entered(), chromium(site=cloud.site) as page:
        log, status = page.get_by_role("log"), page.get_by_role("status")
        page.goto(cloud.page)
        page.evaluate(MICROPHONE)
        button(page, "Call").click()
        expect(status).to_have_text("Listening")
        page.evaluate(EAVESDROP)
        page.evaluate(ASK)
        expect(log).to_contain_text(re.compile("(time|open|tomorrow).*Your case is open"))
        assert (seconds_of_sound(page) > 1.5, net.link.lost > 0) == (True, True)

        net.link.loss = 1
        expect(status).to_have_text("Reconnecting")
        send(page, "outage")
        page.wait_for_timeout(3000)
        net.home.ip("address add 198.51.100.9/32 dev wan", "address delete 198.51.100.1/32 dev wan")
        net.link.loss = 0.03
        expect(log).to_contain_text(APOLOGY)
        assert seconds_of_sound(page) > 2
        button(page, "Hang up").click()


def test_without_an_advertised_address_both_ends_say_why(net, tmp_path):
    with serve(net, tmp_path, "--host", "0.0.0.0") as server, net.caller.entered(), chromium(site=server.site) as page:
        assert "No browser outside this network can connect: set --webrtc-advertise" in server.banner
        page.goto(server.page)
        button(page, "Call").click()
        expect(page.get_by_role("alert")).to_contain_text("no sound could get through", timeout=60_000)


def test_a_relay_reaches_a_server_whose_audio_is_on_loopback(net, tmp_path):
    """As it is behind an HTTP tunnel."""
    relay, secret = net.public.address, "replace-with-openssl-rand-hex-24"
    configuration = shipped("turnserver.conf", tmp_path, {"192.0.2.20": relay})
    files = ("--pidfile", tmp_path / "pid", "--userdb", tmp_path / "db", "--log-file", "stdout")
    options = ("--host", "0.0.0.0", "--webrtc-host", "127.0.0.1", "--ice-servers", f"turn:{relay}")
    with (
        net.public.entered(),
        running(tmp_path, "turnserver", "-c", configuration, *files),
        serve(net, tmp_path, *options, "--turn-secret", secret) as server,
        net.caller.entered(),
        chromium(site=server.site) as page,
    ):
        start_call(page, server.page)
        send(page, "outage")
        expect(page.get_by_role("log")).to_contain_text(APOLOGY)


def call_from_firefox(tab, url):
    tab.goto(url)
    tab.wait_for_text("Test line")
    tab.evaluate(MICROPHONE)
    tab.evaluate("document.getElementById('call').click()")
    tab.wait_for_text("Listening")


def test_firefox_calls_through_the_nats(net, cloud, tmp_path):
    net.link.delay, net.link.jitter, net.link.loss = 0.15, 0.03, 0.03
    with net.caller.entered(), firefox(tmp_path) as tab:
        call_from_firefox(tab, cloud.page)
        tab.evaluate("""import("./static/level.js").then(({ showLevel }) => showLevel(
          document.getElementById("voice").srcObject,
          { set value(level) { if (level > 0.5) document.body.append("Heard it"); } }))""")
        tab.evaluate(ASK)
        for text in ("You\n", "Your case is open", "Heard it"):
            tab.wait_for_text(text)
        tab.evaluate("document.getElementById('text').value = 'outage'; document.getElementById('send').click()")
        tab.wait_for_text(APOLOGY)


def test_firefox_calls_a_server_on_loopback_which_no_other_machine_can_reach(net, tmp_path):
    def answers(host):
        with host.entered(), socket.socket(type=socket.SOCK_DGRAM) as udp:
            udp.settimeout(2)
            udp.sendto(bytes(stun.Message(stun.Method.BINDING, stun.Class.REQUEST)), (net.server.address, 20100))
            try:
                return bool(udp.recv(1500))
            except TimeoutError:
                return False

    with (
        serve(net, tmp_path, "--webrtc-ports", "20100-20100") as server,
        net.server.entered(),
        firefox(tmp_path) as tab,
    ):
        call_from_firefox(tab, f"{server.url}/#token={KEY}")
        assert (answers(net.server), answers(net.public)) == (True, False)
