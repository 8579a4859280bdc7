"""The call page, in Chromium."""

import re
import signal

import pytest
from playwright.sync_api import expect

from axe import violations
from chromium import (
    EAVESDROP,
    RATE,
    button,
    chromium,
    microphone_file,
    new_page,
    seconds_of_sound,
    send,
    start_call,
)
from support import APOLOGY, Server, apology_sound

pytestmark = pytest.mark.peers
KEY = "k" * 20
IMPATIENT = """
    from ringfence import Agent, Pacing
    agent = Agent(model=lambda conversation: "Yes.", pacing=Pacing(idle_after=4))
"""
SILENT_MICROPHONE = """navigator.mediaDevices.getUserMedia = async () =>
  (window.microphone = new AudioContext().createMediaStreamDestination().stream)"""
UNANSWERED_PROMPT = """navigator.mediaDevices.getUserMedia = () => new Promise(() => {});
navigator.permissions.query = async () => ({ state: "prompt" })"""
REFUSED_PROMPT = "navigator.mediaDevices.getUserMedia = () => Promise.reject(new DOMException('', 'NotAllowedError'))"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(microphone_file(tmp_path_factory.mktemp("page"), 3, "question", 30)) as page:
        yield page.context.browser


@pytest.fixture
def page(browser):
    with new_page(browser) as page:
        page.add_init_script(SILENT_MICROPHONE)
        yield page


def test_a_browser_hears_a_reply_and_an_apology(server, browser, ringfence_simulator):
    with new_page(browser) as page:
        start_call(page, server.url)
        page.evaluate(EAVESDROP)
        page.wait_for_function("() => document.getElementById('level').value > 0.3")
        log = page.get_by_role("log")
        expect(log).to_contain_text("tomorrow")
        expect(log).to_contain_text("Your case is open")
        assert 1.5 < seconds_of_sound(page) < 4
        send(page, "outage")
        expect(log).to_contain_text(f"Guard flaky-guard failed. The model was not asked.{APOLOGY}")
        # The browser's jitter buffer stretches sound, so only its length is compared here.
        apology = len(apology_sound(ringfence_simulator, RATE)) / 2 / RATE
        assert apology - 1 < seconds_of_sound(page) < apology + 1


def test_a_call_by_keyboard_alone(server, page):
    page.goto(server.url)
    log, status, keys = page.get_by_role("log"), page.get_by_role("status"), page.get_by_label("Keys pressed")
    button(page, "Call").press("Enter")
    page.keyboard.type("a refund <img src=x onerror=alert(1)>\n")  # while it is still connecting
    expect(page.locator(".caller")).to_have_text(["You, typeda refund <img src=x onerror=alert(1)>"])
    expect(page.locator(".blocked")).to_contain_text("Blocked by order-id-guard")

    send(page, "digits 3")
    expect(log).to_contain_text("Your case is open")
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(keys).to_be_focused()
    page.evaluate("""() => {  // at once, or a slow machine would leave a gap that ends the entry
      for (const key of ["7", "9", "Backspace", "0"]) document.activeElement.dispatchEvent(
        new KeyboardEvent("keydown", { key, bubbles: true }));
      window.shown = document.activeElement.textContent;
      [...document.querySelectorAll("#keypad button")].find((each) => each.textContent === "4").click();
    }""")
    assert page.evaluate("window.shown") == "70"
    expect(log).to_contain_text("You, keyed704Guard flaky-guard failed")
    expect(keys).to_be_empty()
    for key in ("ArrowDown", "ArrowDown", "ArrowRight"):
        page.keyboard.press(key)
    expect(button(page, "5")).to_be_focused()
    assert violations(page) == []
    page.keyboard.press("Escape")
    expect(button(page, "Keypad")).to_be_focused()

    page.keyboard.type("pin\n")  # words go into the box from anywhere
    expect(status).to_have_text("Enter the digits on the keypad")
    page.keyboard.type("482")
    expect(keys).to_have_text("•••")
    page.keyboard.type("1")
    expect(log).to_contain_text("[private entry]AgentThat is right.")
    expect(page.get_by_label("Type a message")).to_be_focused()
    page.keyboard.type("bye\n")
    expect(status).to_have_text("Call ended: agent hung up")


def test_mute_says_so_and_hanging_up_leaves_a_clean_call(server, page):
    start_call(page, server.url)
    log, status, box = page.get_by_role("log"), page.get_by_role("status"), page.get_by_label("Type a message")
    for label, state, is_on in (("Mute", "Muted", False), ("Unmute", "Listening", True), ("Mute", "Muted", False)):
        button(page, label).click()
        expect(status).to_have_text(state)
        assert page.evaluate("microphone.getTracks()[0].enabled") == is_on
    send(page, "hello")
    expect(log).to_contain_text("Your case is open")
    box.fill("never sent")
    button(page, "Hang up").dblclick()
    expect(status).to_have_text("Call ended")
    expect(log).to_contain_text("Your case is open")
    assert page.evaluate("microphone.active") is False

    button(page, "Call").dblclick()
    expect(status).to_have_text("Listening")
    expect(box).to_be_empty()
    expect(log).to_be_empty()
    with page.expect_popup() as console:  # in a tab of its own, so that the call goes on
        page.get_by_role("link", name="Console").click()
    expect(console.value).to_have_url(re.compile(f"{server.url}/console/"))
    assert page.request.get(f"{server.url}/static/client.js").headers["cache-control"] == "no-cache"


def test_a_prompt_for_the_microphone_that_is_left_or_refused(server, page):
    page.add_init_script(UNANSWERED_PROMPT)
    page.goto(server.url)
    status, alert = page.get_by_role("status"), page.get_by_role("alert")
    for way_out, outcome in (("Cancel", "Call ended"), ("Call without it", "Listening")):
        button(page, "Call").click()
        expect(status).to_have_text("Waiting for the microphone")
        expect(alert).to_contain_text("Allow it")
        button(page, way_out).click()
        expect(status).to_have_text(outcome)
    page.add_init_script(REFUSED_PROMPT)
    start_call(page, server.url)
    expect(alert).to_contain_text("No microphone. You can still listen and type. To speak, allow it in the browser's")
    expect(button(page, "Mute")).to_be_disabled()


def test_slow_typing_is_not_idleness_and_a_message_outlives_the_server(tmp_path, write_agent, page):
    with Server(tmp_path, agent=write_agent(IMPATIENT)) as server:
        start_call(page, server.url)
        page.keyboard.type("very slow", delay=600)
        page.keyboard.press("Enter")
        expect(page.locator(".agent")).to_have_text(["AgentYes."])

        status, alert = page.get_by_role("status"), page.get_by_role("alert")
        server.process.kill()
        send(page, "are you there")
        expect(status).to_have_text("Reconnecting")
        expect(alert).to_contain_text("The server is not answering")
        expect(page.locator(".waiting")).to_have_text("Sendingare you there")
        expect(status).to_have_text("Call ended: connection lost", timeout=60_000)
        expect(page.locator(".unsent")).to_have_text("Not sentare you there")
        assert violations(page) == []
        button(page, "Call").click()
        expect(alert).to_have_text("The server cannot be reached. Check your connection, and try again.")
        expect(page.get_by_label("Type a message")).to_have_value("are you there")


def test_keys_and_refusals_on_a_phones_screen(tmp_path, browser, page):
    screen = {"viewport": {"width": 320, "height": 568}, "has_touch": True, "is_mobile": True}
    with (
        Server(tmp_path, "--max-calls", "1", "--drain-seconds", "120", agent=None, RINGFENCE_API_KEY=KEY) as server,
        new_page(browser, **screen) as phone,
    ):
        phone.add_init_script(SILENT_MICROPHONE)
        phone.goto(server.url)
        alert, field = phone.get_by_role("alert"), phone.get_by_label("API key or call token")
        expect(alert).to_contain_text("This needs the API key")
        field.fill(f"“{KEY}”")
        field.press("Enter")
        expect(alert).to_contain_text("wrong key")
        assert violations(phone) == []
        token = phone.request.post(f"{server.url}/webrtc/tokens", data={}, headers={"Authorization": f"Bearer {KEY}"})
        phone.goto(f"{server.url}/#token={token.json()['token']}")
        expect(field).to_be_hidden()
        expect(phone).to_have_url(f"{server.url}/")

        phone.get_by_role("switch").check()  # the demo's own
        button(phone, "Call").tap()
        phone.evaluate("setInterval(() => document.getElementById('text').oninput(), 1000)")  # so it is never idle
        button(phone, "Keypad").tap()
        for key in "1#":
            button(phone, key).tap()
        expect(phone.get_by_role("log")).to_contain_text(APOLOGY)
        assert phone.evaluate("[document.documentElement.scrollWidth, innerWidth]") == [320, 320]
        expect(button(phone, "Hang up")).to_be_in_viewport(ratio=1)
        expect(phone.get_by_role("link", name="Console")).to_be_hidden()

        page.goto(f"{server.url}/#token={KEY}")
        button(page, "Call").click()
        expect(page.get_by_role("alert")).to_have_text("All lines are busy. Try again in a moment.")
        server.process.send_signal(signal.SIGTERM)
        while page.request.get(f"{server.url}/healthz").ok:
            page.wait_for_timeout(50)
        button(page, "Call").click()
        expect(page.get_by_role("alert")).to_have_text("This server is stopping. Try again in a moment.")
        button(phone, "Hang up").tap()
