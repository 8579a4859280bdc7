"""Headless Chromium, with a recording as its microphone and no way off this machine."""

from contextlib import contextmanager
from urllib.parse import urlsplit

import numpy as np
from playwright.sync_api import expect, sync_playwright

from ringfence_voice.audio.files import write_audio
from support import pcm_of, system_program

expect.set_options(timeout=30_000)
RATE = 16000
# Keeps the loudness of each 10 ms that the page's audio element is given.
EAVESDROP = """async () => {
  const [track] = document.getElementById("voice").srcObject.getAudioTracks();
  const reader = new MediaStreamTrackProcessor({ track, maxBufferSize: 500 }).readable.getReader();
  window.heard = [];
  (async () => {
    for (let next; !(next = await reader.read()).done; next.value.close()) {
      const samples = new Float32Array(next.value.numberOfFrames);
      next.value.copyTo(samples, { planeIndex: 0, format: "f32-planar" });
      window.heard.push(Math.hypot(...samples) / Math.sqrt(samples.length));
    }
  })();
}"""


def microphone_file(folder, *parts):
    """Parts are fixtures' names, and seconds of silence."""
    with write_audio(folder / "microphone.wav", RATE) as write:
        for part in parts:
            write(pcm_of(part, RATE) if isinstance(part, str) else bytes(int(part * RATE) * 2))
    return folder / "microphone.wav"


@contextmanager
def chromium(microphone=None, site=None):
    """`site` is the URL of a server in our own namespaces, which is then trusted as if it had HTTPS."""
    flags = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-quic",
        "--disable-features=WebRtcHideLocalIpsWithMdns",
        f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {urlsplit(site).hostname if site else '127.0.0.1'}",
    ]
    if site:
        flags += [f"--unsafely-treat-insecure-origin-as-secure={site}", "--no-proxy-server"]
    if microphone:
        flags += ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
        flags += [f"--use-file-for-fake-audio-capture={microphone}%noloop"]
    program = system_program("chromium", "chromium-browser", "google-chrome")
    with (
        sync_playwright() as playwright,
        new_page(playwright.chromium.launch(executable_path=program, args=flags)) as page,
    ):
        yield page


@contextmanager
def new_page(browser, **options):
    """A page that must raise no error."""
    with browser.new_context(**options) as context:
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert errors == []


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def send(page, text):
    page.get_by_label("Type a message").fill(text)
    page.keyboard.press("Enter")


def start_call(page, url):
    page.goto(url)
    button(page, "Call").click()
    expect(page.get_by_role("status")).to_have_text("Listening")


def seconds_of_sound(page):
    """From the first sound that the page played since the last look, to the last. It needs EAVESDROP."""
    expect(page.get_by_role("status")).to_have_text("Listening")
    page.wait_for_function("() => heard.some((each) => each > 0.01) && heard.slice(-100).every((each) => each < 0.01)")
    return np.ptp(np.flatnonzero(np.array(page.evaluate("window.heard.splice(0)")) > 0.01)) / 100
