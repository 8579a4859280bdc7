"""Pushing, deploying and watching processors, through the commands."""

import asyncio
import json
import subprocess
from contextlib import aclosing, closing

import psutil
import pytest

from ringfence import PostProcessorOverride, PreProcessorOverride
from ringfence.loading.importing import load_agent
from ringfence.runtime.runtime import Runtime
from ringfence.store import Store
from ringfence.versions.processor_chain import overrides_for
from support import APOLOGY, RINGFENCE, Server, ringfence, take_turn, until

APP = """
import os, time
from ringfence import *
from rules.names import LABEL

assert not os.path.exists(os.environ["BREAK_IF"]), "a library has gone"

@preprocessor(async_=True)
def guard(user, messages, channel):
    '''Keeps watch.'''
    from late import SUFFIX
    text = text_of(messages)
    if text == "crash": raise ValueError("the guard broke")
    if text == "die": os._exit(1)
    if text == "slow": time.sleep(2.5)
    if text == "pin": current_call().private_entry(take_pin)
    if text == "count": return Block(f"{user.increment('count')} on {channel}")
    return Block("") if text == "empty" else Proceed(metadata={"guard": LABEL + SUFFIX})

def take_pin(digits):
    return LABEL

@postprocessor()
def footer(user, message, response, channel):
    return Rewrite(f"{response} [{LABEL}]")

agent = Agent(model=lambda _: "Fine.", pre_processors=[guard], post_processors=[footer])
"""


class Project:
    def __init__(self, folder):
        self.folder, self.agent = folder, f"{folder}/app.py:agent"
        self.store = str(folder / ".ringfence/app.db")
        (folder / "rules").mkdir(parents=True)
        (folder / "app.py").write_text(APP)
        (folder / "rules/names.py").write_text("from .label import LABEL")
        self.edit("one")

    def edit(self, label):
        (self.folder / "rules/label.py").write_bytes(f"\ufeffLABEL = {label!r}\r\n".encode())
        (self.folder / "late.py").write_text(f"SUFFIX = '-{label}'")

    def run(self, line, *more):
        return ringfence(*line.split(), *more, "--agent", self.agent, cwd=self.folder.parent)

    def ok(self, line, *more):
        result = self.run(line, *more)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def rows(self, line):
        return [json.loads(row) for row in self.ok(line, "--json").splitlines()]

    def release(self, version, kind="preprocessor", name="guard"):
        self.ok(f"push {kind} --name {name} --set-version {version}")
        self.ok(f"deploy {kind} --name {name} --set-version latest --force")


@pytest.fixture
def project(tmp_path, monkeypatch, fresh_imports):
    monkeypatch.delenv("RINGFENCE_STORE")
    monkeypatch.setenv("BREAK_IF", str(tmp_path / "broken"))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # an edit within the second would go unseen
    return Project(tmp_path / "project")


@pytest.fixture
async def live(project):
    async with aclosing(Runtime.load(project.agent, project.store)) as runtime:
        await runtime.start()
        session = runtime.session("voice")
        yield runtime, session
        await session.close()


async def change(runtime, command, *arguments):
    before = runtime.rollout.chain
    await asyncio.to_thread(command, *arguments)
    await until(lambda: runtime.rollout.chain != before)


@pytest.mark.slow
async def test_a_deploy_and_a_rollback_reach_a_call_between_its_turns(project, live):
    runtime, session = live

    async def hear(text="hi"):
        turn = await take_turn(session, text)
        return (
            turn.metadata.get("guard"),
            turn.reply,
            *(each for kind in turn.versions.values() for each in kind.values()),
        )

    assert await hear() == ("one-one", "Fine. [one]", None, None)
    processes = len(psutil.Process().children(recursive=True))
    project.edit("two")
    await change(runtime, project.release, "2")
    project.edit("three")
    await asyncio.to_thread(project.ok, "push postprocessor --name footer --set-version 3")
    assert await hear() == ("two-two", "Fine. [one]", "2", None)

    under_way = asyncio.create_task(hear("slow"))
    await change(runtime, project.ok, "deploy postprocessor --name footer --set-version 3")
    assert await under_way == ("two-two", "Fine. [one]", "2", None)
    await change(runtime, project.release, "3")
    assert await hear() == ("three-three", "Fine. [three]", "3", "3")

    (project.folder / "app.py").write_text("half an edit (")
    await change(runtime, project.ok, "deploy preprocessor --name guard --set-version 2")
    session.actions.control.committed = lambda turn, effects: asked.extend(effects)
    asked = []
    assert await hear("pin") == ("two-two", "Fine. [three]", "2", "3")
    await session.answer(entered := session.begin_private(*asked, "1"))
    assert entered.reply == "two"
    await change(runtime, project.ok, "preprocessors deactivate --preprocessor-name guard")
    assert await hear() == (None, "Fine. [three]", "3")
    await change(runtime, project.ok, "preprocessors activate --preprocessor-name guard")
    await change(runtime, project.ok, "preprocessors undeploy --name guard")
    await change(runtime, project.ok, "postprocessors undeploy --name footer")
    assert await hear() == ("one-one", "Fine. [one]", None, None)
    await until(lambda: len(psutil.Process().children(recursive=True)) <= processes)


async def test_a_version_that_will_not_load_is_refused_and_one_that_breaks_later_fails_closed(project, live, tmp_path):
    runtime, session = live
    project.release("1")
    project.ok("push preprocessor --name guard --set-version 2")
    (tmp_path / "broken").touch()
    refused = project.run("deploy preprocessor --name guard --set-version 2 --force")
    assert (refused.returncode, "a library has gone" in refused.stderr) == (1, True)
    await until(lambda: runtime.rollout.chain.snapshots != {None})
    turn = await take_turn(session, "hi")
    assert (turn.reply, turn.metadata["failedPreprocessor"], turn.steps[0].version) == (APOLOGY, "guard", "1")
    (tmp_path / "broken").unlink()
    await take_turn(session, "hi")  # may meet an import that began before the repair
    assert (await take_turn(session, "hi")).metadata == {"guard": "one-one"}


async def test_a_new_guard_and_its_files_reach_a_server_that_never_declared_it(project, live):
    runtime, session = live
    (project.folder / "words.txt").write_text("Not now.")
    addition = """
WORDS = open(os.path.dirname(__file__) + "/words.txt").read()
agent.pre_processors.append(PreProcessor(name="new", priority=1, execute=lambda *_: Block(WORDS)))
"""
    (project.folder / "app.py").write_text(APP + addition)
    assert "--include" in project.run("push preprocessor --name new --set-version 1").stderr
    project.ok("push preprocessor --name new --set-version 1 --include project/words.txt")
    await change(runtime, project.ok, "deploy preprocessor --name new --set-version 1")
    turn = await take_turn(session, "hi")
    assert (turn.reply, [step.name for step in turn.steps]) == ("Not now.", ["new"])


@pytest.mark.slow
def test_listings_the_banner_and_mistakes(project, tmp_path):
    assert project.rows("preprocessors") == [
        {"name": "guard", "status": "active", "version": None, "priority": 100, "description": "Keeps watch."}
    ]
    assert not (project.folder / ".ringfence").exists()
    project.release("1.0.0")
    project.ok("postprocessors deactivate --postprocessor-name footer")
    project.edit("two")
    for line, cause in [
        ("push preprocessor --name guard --set-version 1.0.0", "already has a version 1.0.0"),
        ("push preprocessor --name guard --set-version latest", "not latest"),
        ("push postprocessor --name guard --set-version 2", "There are: footer"),
        ("deploy preprocessor --name guard --set-version 9", "It has: 1.0.0"),
        ("deploy postprocessor --name footer --set-version latest", "Push one first"),
        ("preprocessors deactivate --name gaurd", "There are: guard"),
        ("erase-user nobody", "holds nothing"),
    ]:
        result = project.run(line)
        assert (result.returncode, cause in result.stderr, result.stdout) == (1, True, ""), result.stderr
    assert [(row["version"], row["deployed"]) for row in project.rows("preprocessors versions")] == [("1.0.0", True)]
    with Server(tmp_path, agent=project.agent) as server:
        banner = [line.split(":")[1].strip() for line in server.banner.splitlines()[1:4]]
    assert banner == ["guard (1.0.0)", "none", "postprocessor footer (as written)"]


def test_testing_one_processor(project):
    def run(given, which="preprocessor --name guard"):
        return project.run(f"test {which} --input", given)

    assert json.loads(run('{"message":"hi","channel":"web"}').stdout) == {
        "action": "proceed",
        "metadata": {"guard": "one-one"},
    }
    assert json.loads(run('{"message":"count","channel":"sms"}').stdout) == {"action": "block", "response": "1 on sms"}
    rewritten = run('{"message":"hi","response":"Yes.","channel":"web"}', "postprocessor --name footer")
    assert json.loads(rewritten.stdout) == {"modifiedResponse": "Yes. [one]"}
    for given, cause in [
        ('{"message":"crash"}', "ValueError: the guard broke"),
        ('{"message":"die"}', "guard crashed: its process died"),
        ("{message: hi}", "not JSON"),
        ('{"mesage":"hi"}', "an object with message"),
    ]:
        result = run(given)
        assert (result.returncode, cause in result.stderr, result.stdout) == (1, True, ""), result.stderr
    assert not (project.folder / ".ringfence").exists()


async def test_chat_runs_the_working_copy_over_the_deployed_one_and_touches_nothing(project, live):
    runtime, session = live
    await change(runtime, project.release, "1")
    await change(runtime, project.release, "1", "postprocessor", "footer")
    project.edit("two")
    (project.folder / "app.py").write_text(APP.replace("[footer]", "[]"))
    command = [RINGFENCE, "chat", "--agent", project.agent]
    chat = subprocess.run(command, input="\ufeffcount\r\n\ncount\nhi\n", capture_output=True, text=True, timeout=60)
    assert "guard (as written), footer (1)" in chat.stderr
    said = [line for line in chat.stdout.splitlines() if line.startswith("agent")]
    assert said == ["agent: 1 on web", "agent: 2 on web", "agent: Fine. [one]"]
    assert (project.rows("logs"), runtime.store.ask("read_user", {"user": "sandbox"})) == ([], None)
    assert (await take_turn(session, "hi")).metadata == {"guard": "one-one"}
    assert overrides_for(load_agent(project.agent), "s") == [
        PreProcessorOverride("guard", "s"),
        PostProcessorOverride("footer", "s"),
    ]


async def test_logs_are_filtered_and_followed(project, live):
    runtime, session = live
    for text in ("hi", "crash", "empty"):
        await take_turn(session, text)
    runtime.store.flush()
    assert [row["verdict"] for row in project.rows("logs --type preprocessor")] == ["passed", "failed", "blocked"]
    assert [row["name"] for row in project.rows("logs --type postprocessor --since 1h --channel voice")] == ["footer"]
    assert "it raised ValueError" in project.ok("logs --name guard --verdict failed")
    arguments = ["logs", "--type", "preprocessor", "--limit", "1", "--follow", "--json", "--agent", project.agent]
    follower = await asyncio.create_subprocess_exec(RINGFENCE, *arguments, stdout=subprocess.PIPE)
    try:
        for text, verdict in (("crash", "blocked"), ("hi", "failed"), ("hi", "passed")):
            assert json.loads(await asyncio.wait_for(follower.stdout.readline(), 30))["verdict"] == verdict
            await take_turn(session, text)
    finally:
        follower.kill()
        await follower.wait()


def test_a_version_keeps_its_options(project):
    project.ok("push preprocessor --name guard --set-version 1")
    with closing(Store(project.store, "agent")) as store:
        ((member, _),) = store.open().versions.pushed("preprocessor")
        files = store.open().versions.snapshot(member.snapshot).files
    assert (member.async_, member.priority, member.description) == (True, 100, "Keeps watch.")
    assert files == ["app.py", "late.py", "rules/label.py", "rules/names.py"]
