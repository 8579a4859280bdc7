import numpy as np
from playwright.sync_api import expect

from chromium import EAVESDROP, RATE, chromium, microphone_file
from support import APOLOGY, Server, apology_sound

expect.set_options(timeout=30_000)


def send(page, text):
    page.get_by_label("Type a message").fill(text)
    page.keyboard.press("Enter")


def seconds_of_sound(page):
    """From the first sound that the page played since the last look, to the last."""
    expect(page.get_by_role("status")).to_have_text("Listening")
    page.wait_for_timeout(500)
    return np.ptp(np.flatnonzero(np.array(page.evaluate("window.heard.splice(0)")) > 0.01)) / 100


def test_a_browser_hears_a_reply_and_an_apology(server, tmp_path, ringfence_simulator):
    with chromium(microphone_file(tmp_path, 3, "question", 30)) as page:
        page.goto(server.url)
        page.get_by_role("button", name="Call").click()
        expect(page.get_by_role("status")).to_have_text("Listening")
        page.evaluate(EAVESDROP)
        while page.locator("#level").evaluate("meter => meter.value") < 0.3:
            page.wait_for_timeout(30)
            assert not page.locator(".failed").count()
        log = page.get_by_role("log")
        expect(log).to_contain_text("tomorrow")
        expect(log).to_contain_text("Your case is open")
        assert 1.5 < seconds_of_sound(page) < 4
        send(page, "outage")
        expect(log).to_contain_text(f"Guard flaky-guard failed. The model was not asked.{APOLOGY}")
        # The browser's jitter buffer stretches sound, so only its length is compared here.
        apology = len(apology_sound(ringfence_simulator, RATE)) / 2 / RATE
        assert apology - 1 < seconds_of_sound(page) < apology + 1

        page.get_by_role("button", name="Mute").click()
        expect(page.get_by_role("button", name="Mute", pressed=True)).to_be_visible()
        page.get_by_role("button", name="Hang up").click()
        expect(page.get_by_role("status")).to_have_text("Call ended")


def test_with_a_key_and_no_microphone_on_a_phones_screen(tmp_path):
    with Server(tmp_path, RINGFENCE_API_KEY="k" * 20) as server, chromium() as page:
        page.set_viewport_size({"width": 340, "height": 640})
        page.goto(server.url)
        page.get_by_label("API key or call token").fill("k" * 20)
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Call").click()
        expect(page.get_by_role("switch")).to_be_hidden()
        expect(page.get_by_role("alert")).to_contain_text("No microphone")

        send(page, "refund <img src=x onerror=alert(1)>")
        expect(page.get_by_role("log")).to_contain_text("<img src=x onerror=alert(1)>")
        expect(page.locator(".blocked")).to_contain_text("Blocked by order-id-guard")
        send(page, "pin")
        for key in "4821":
            page.get_by_role("group", name="Keypad").get_by_role("button", name=key).click()
        expect(page.get_by_role("log")).to_contain_text("[private entry]AgentThat is right.")
        assert page.evaluate("document.documentElement.scrollWidth") <= 340
        send(page, "bye")
        expect(page.get_by_role("status")).to_have_text("Call ended: agent hung up")


def test_the_demos_switch_breaks_a_guard_and_the_inspector_shows_it(tmp_path):
    with Server(tmp_path, agent=None) as server, chromium() as page:
        page.goto(server.url)
        page.get_by_role("button", name="Call").click()
        send(page, "card 4539148803436467")
        expect(page.get_by_role("log")).to_contain_text("I can check an order")
        page.get_by_role("switch").check()
        send(page, "hello")
        expect(page.get_by_role("log")).to_contain_text(APOLOGY)

        page.get_by_role("button", name="Inspector").click()
        expect(page.get_by_label("Live and recent calls")).to_contain_text("live · 2 turns, 1 failed")
        failed, answered = page.get_by_role("article").first, page.get_by_role("article").last
        guards = ["rate-limit", "redact-card-numbers", "order-id-guard", "fraud-check"]
        expect(failed.locator("th")).to_have_text(["end of speech", *guards, "synthesis"])
        expect(failed.locator("tr.step-failed")).to_contain_text("fraud-check")
        expect(answered.locator("th")).to_have_text(["end of speech", *guards, "model", "house-style", "synthesis"])
        expect(answered).to_contain_text("“card [card number]”")
