"""Headless Chromium, with a recording as its microphone and no way off this machine."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from ringfence_voice.audio.files import write_audio
from support import pcm_of, system_program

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
def chromium(microphone=None):
    flags = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-quic",
        "--disable-features=WebRtcHideLocalIpsWithMdns",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    if microphone:
        flags += ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
        flags += [f"--use-file-for-fake-audio-capture={microphone}%noloop"]
    program = system_program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program, args=flags).new_page()
        page.errors = []
        page.on("pageerror", lambda error: page.errors.append(error))
        yield page
        assert page.errors == []
