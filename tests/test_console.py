"""The operator's console. Its calls are made in this process, so the server that shows them has only the store."""

import re
from contextlib import closing

import httpx2
import pytest
from playwright.sync_api import expect

from axe import violations
from chromium import button, chromium
from host_app import HostApp
from ringfence.store import Store
from ringfence.store.call_reader import CallFilter
from ringfence_voice.server.console.pytest_case import pytest_case
from support import Server, ringfence

KEY = "k" * 20
HOSTILE = "<img src=x onerror=alert(1)> '''\"\"\" \\ {0}\u2028raise SystemExit"
LINE = """
def picky(user, messages, channel):
    text = text_of(messages)
    return Block(f"You said {text}", {"quoted": text}) if re.search("forbidden|hello", text) else Proceed()
def guard(user, messages, channel):
    text = text_of(messages)
    if "crash" in text: raise ValueError(text)
    if "hang" in text: time.sleep(60)
    if "exit" in text: os._exit(1)
    return None if "nonsense" in text else Proceed()
def check_pin(digits): return "That is right."
def look_up() -> str: return "on its way"
def refund() -> str: return open(__file__ + ".mended").read()
def model(conversation):
    last = conversation[-1]["content"]
    if last == "pin": current_call().private_entry(check_pin, digits=4)
    if last == "break": raise KeyError(last)
    return {"order": ToolCall("look_up"), "refund": ToolCall("refund")}.get(last, "Noted.")
agent = Agent(
    model=model, tools=[look_up, refund], greeting="Welcome. Go on.", on_call_start=lambda call: 1 / 0,
    pre_processors=[PreProcessor(name="picky", execute=picky), PreProcessor(name="guard", execute=guard)],
)
"""


def latest_call(store):
    store.flush()
    reader = store.open().call_reader
    return reader.read(reader.find(CallFilter(), 1)[0]["id"])[0]


@pytest.fixture
def case_from(ringfence_store, dictate):
    """Holds a call, and returns its case's source and a function that runs the case."""

    def hold(*texts):
        call = dictate(LINE, caller="+15550100")
        for text in texts:
            call.press(text) if text[0].isdigit() else call.type(text)
        call.hang_up()
        source = pytest_case(latest_call(ringfence_store), {"sandbox": "app.py:agent"})["source"]
        exec(source, names := {})
        (test,) = (value for name, value in names.items() if name.startswith("test_"))
        return source, lambda: test(lambda _, **options: dictate(LINE, **options))

    return hold


def test_a_call_becomes_a_case_that_stages_its_failures(case_from):
    source, run = case_from(HOSTILE, "12#", "forbidden marzipan", "crash nougat", "order", "break", "order")
    assert re.findall(r"sabotage\('(\w+)', \"raise\"", source) == ["guard", "model"]
    assert ("call.press('12#')" in source, "marzipan" in source, "nougat" in source) == (True, False, False)
    run()


def test_a_case_fails_until_its_tool_is_mended_and_stops_at_a_private_entry(case_from, tmp_path):
    _, run = case_from("refund", "pin", "4821")
    with pytest.raises(AssertionError):
        run()
    (tmp_path / "app.py.mended").write_text("refunded")
    with pytest.raises(pytest.skip.Exception, match="digits for turn 3"):
        run()


async def test_only_the_pages_files_need_no_key(server):
    async with httpx2.AsyncClient(base_url=server.url, headers={"X-Forwarded-For": "192.0.2.1"}, timeout=30) as client:
        paths = ("", "/", "/main.js", "/agents", "/test-case?call=any", "/..%2Froutes.py", "/routes.py")
        answers = [await client.get(f"/console{path}") for path in paths]
    assert [each.status_code for each in answers] == [307, 200, 200, 401, 401, 404, 404]
    assert answers[0].headers["location"] == "console/"


@pytest.fixture
def line(dictation_simulator, write_agent, tmp_path):
    """The agent and its store, with ways to call it and to serve its console."""
    calls = []

    class Line:
        agent, url = write_agent(LINE), str(tmp_path / "store.db")

        def dial(self, *texts, caller="+15550100"):
            calls.append(call := dictation_simulator.dial(self.agent, store=store, caller=caller))
            for text in texts:
                call.type(text)
            return call

        def serve(self, *arguments):
            return Server(tmp_path, "--store", self.url, *arguments, agent=self.agent, RINGFENCE_API_KEY=KEY)

    with closing(Store(Line.url, "agent")) as store:
        Line.store = store
        yield Line()
        for call in calls:
            call.hang_up()


def sign_in(page, key=KEY):
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")


def check_looks(page):
    assert violations(page) == []
    page.set_viewport_size({"width": 340, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    page.set_viewport_size({"width": 1200, "height": 700})


@pytest.mark.peers
def test_an_operator_finds_why_a_call_failed(line, pytester):
    call = line.dial(HOSTILE, "order", "forbidden marzipan", "crash nougat", "nonsense", "12", "exit", "12")
    call.enter("hang")
    call.wait(0.1)
    call.hang_up()
    line.dial("order", caller="+15550111").hang_up()
    line.store.flush()
    with line.serve() as server, chromium() as page:
        page.goto(f"{server.url}/console")
        sign_in(page, "wrong €")
        expect(page.get_by_role("status")).to_contain_text("not this server's API key")
        check_looks(page)
        sign_in(page)
        for title, totals in {
            "Calls": "answered 2",
            "Blocks by guard": "picky 1",
            "Failures by step": "guard 4",
        }.items():
            expect(page.get_by_role("region", name=title, exact=True).get_by_role("listitem")).to_have_text(totals)
        check_looks(page)

        page.get_by_role("navigation").get_by_role("link", name="Calls").press("Enter")
        rows = page.locator("tbody tr")
        expect(rows).to_contain_text(["+15550111", "+15550100"])
        page.get_by_label("Number").fill("+1 (555) 0100")
        page.keyboard.press("Enter")
        expect(rows).to_contain_text(["1 blocked4 failed"])
        expect(rows).to_have_count(1)
        expect(page.get_by_label("Number")).to_be_focused()
        check_looks(page)

        rows.get_by_role("link").press("Enter")
        expect(page.get_by_role("heading", level=1, name="Call", exact=True)).to_be_focused()
        page.reload()
        reasons = ["ZeroDivisionError", "raised ValueError", "returned None", "process died", "deadline of 5 s"]
        expect(page.locator(".failure")).to_contain_text(reasons)
        expect(page.locator(".failure").nth(1)).to_contain_text(re.compile(r'app\.py", line \d+, in guard'))
        turns = page.get_by_role("article")
        expect(turns.first).to_contain_text("<img src=x onerror=alert(1)>")
        steps = ["picky as written", "guard as written", "model", "look_up tool", "model"]
        expect(turns.nth(1).get_by_role("rowheader")).to_contain_text(steps)
        expect(turns.nth(2)).to_contain_text("Blocked by picky")
        shown = page.get_by_role("main").inner_text()
        assert ("Welcome. Go on." in shown, "marzipan" in shown, "nougat" in shown) == (True, False, False)
        check_looks(page)

        button(page, "Make a pytest case").press("Enter")
        with page.expect_download() as downloading:
            page.get_by_role("link", name="Download").press("Enter")
        downloading.value.save_as(pytester.path / downloading.value.suggested_filename)
        check_looks(page)
        page.keyboard.press("Escape")

        page.get_by_role("link", name="Guards").click()
        expect(rows).to_contain_text(["pickyas written", "guardas written"])
        version = ("preprocessor", "--name", "guard", "--set-version", "1.2.0")
        for command in (("push", *version), ("deploy", *version), ("preprocessors", "deactivate", "--name", "picky")):
            assert ringfence(*command, "--agent", line.agent, "--store", line.url).returncode == 0
        expect(rows).to_contain_text(["guard1.2.0", "pickydeactivated"])
        check_looks(page)
        button(page, "Sign out").click()
        expect(rows).to_have_count(0)
    pytester.runpytest_subprocess().assert_outcomes(passed=1)


@pytest.mark.peers
def test_it_keeps_its_place_and_says_when_it_is_stale(line):
    with chromium() as page:
        with line.serve() as server:
            page.goto(f"{server.url}/console/#/calls")
            sign_in(page)
            expect(page.get_by_role("main")).to_contain_text("No calls yet")
            first, rows = line.dial("order"), page.locator("tbody tr")
            expect(rows).to_contain_text(["live"])
            rows.get_by_role("link").focus()
            line.dial(caller="+15550111").hang_up()
            first.type("order")
            expect(button(page, "Show 1 new call")).to_be_visible()
            expect(rows).to_contain_text(["2 turns"])
            expect(rows.get_by_role("link")).to_be_focused()  # which also fails if there are two

            page.keyboard.press("Enter")
            expect(page.get_by_role("article")).to_have_count(2)
            first.type("crash")
            expect(page.get_by_role("article")).to_have_count(3)
            page.go_back()
            expect(rows.get_by_role("link")).to_be_focused()
            button(page, "Show 1 new call").click()
            expect(rows).to_contain_text(["+15550111", "+15550100"])
            first.hang_up()
        expect(page.get_by_role("alert")).to_contain_text("Stale: last updated at")
        expect(rows).to_have_count(2)
        with line.serve("--port", str(server.port)):
            expect(page.locator("#stale")).to_be_empty()
            expect(rows).to_contain_text(["caller hung up", "caller hung up"])
            page.goto(f"{server.url}/console/#/call?id=<b>")
            expect(page.get_by_role("main")).to_contain_text("No call “<b>” is on record")


MOUNTED = """
first, second = (Agent(name=name, model=str) for name in ("first", "agent"))
app.mount("/api/voice", asgi({"/one": first, "/two": second}, store=%r))
"""


@pytest.mark.peers
def test_it_works_under_a_prefix_with_several_agents(line, tmp_path):
    line.dial("order").hang_up()
    with HostApp(tmp_path, MOUNTED % line.url) as server, chromium() as page:
        server.visit("/api/voice")
        failures = []
        page.on("response", lambda response: response.status < 400 or failures.append(response.url))
        page.goto(f"{server.url}/one/console")
        page.get_by_role("link", name="Live now").click()
        page.get_by_role("link", name="Clear").click()
        expect(page.locator("tbody tr")).to_contain_text(["+15550100"])
        page.get_by_label("Agent").select_option("first")
        button(page, "Filter").click()
        expect(page.get_by_role("main")).to_contain_text("No call on record matches")
        assert (page.url, failures) == (f"{server.url}/one/console/#/calls?agent=first", [])
