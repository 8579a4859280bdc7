"""What an agent made at import, as its workers find it: under a server, and under `Agent.invoke`."""

import asyncio
import threading
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socket import SOCK_DGRAM, socket

import pytest

from ringfence.loading.importing import load_agent
from ringfence.runtime import embedding
from support import ringfence, take_turn

AGENT = """
{setup}
def guard(user, messages, channel):
    word = messages[0].text
    return Block("", {{"got": {use}}})
agent = Agent(model=lambda _: "skipped", timeout=20, pre_processors=[PreProcessor(name="guard", execute=guard)])
"""
WORDS = ["one", "two", "three", "four"]


class Echo(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.peers[self.path[1:]] = self.client_address
        self.send_response(200)
        self.send_header("Content-Length", str(len(self.path) - 1))
        self.end_headers()
        self.wfile.write(self.path[1:].encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def echo(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        server.peers = {}
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("ECHO", f"127.0.0.1:{server.server_port}")
        yield server
        server.shutdown()


@pytest.fixture(params=["served", "embedded"])
def from_four_calls(request, write_agent, open_runtime):
    """The value of `use` in four conversations at once, or None where the guard failed."""

    async def served(reference):
        runtime = await open_runtime(reference)
        sessions = [runtime.session("voice") for _ in WORDS]
        turns = await asyncio.gather(*map(take_turn, sessions, WORDS))
        await asyncio.gather(*(session.close() for session in sessions))
        return turns

    async def embedded(reference):
        agent = await asyncio.to_thread(load_agent, reference)  # it may run an event loop of its own
        return await asyncio.gather(*map(agent.invoke, WORDS))

    async def run(setup, use):
        reference = write_agent(AGENT.format(setup=setup, use=use))
        if request.param == "served":
            await asyncio.to_thread(load_agent, reference)
        turns = await (served if request.param == "served" else embedded)(reference)
        return [turn.metadata.get("got") for turn in turns]

    yield run
    embedding._close_all()


@pytest.mark.parametrize(
    "client",
    [
        "import requests; session = requests.Session(); get = lambda path: session.get(URL + path).text",
        "import httpx; client = httpx.Client(); get = lambda path: client.get(URL + path).text",
        "import urllib3; get = lambda path: urllib3.request('GET', URL + path).data.decode()",
        "import http.client; link = http.client.HTTPConnection(os.environ['ECHO'])\n"
        "get = lambda path: link.request('GET', '/' + path) or link.getresponse().read().decode()",
    ],
    ids=["requests", "httpx", "urllib3", "http.client"],
)
async def test_a_pool_opens_a_connection_of_its_own(from_four_calls, echo, client):
    setup = f"URL = 'http://%s/' % os.environ['ECHO']\n{client}\nget('import')"
    assert await from_four_calls(setup, "get(word)") == WORDS
    assert len(set(echo.peers.values())) == 5


@pytest.mark.parametrize(
    ("setup", "use"),
    [
        ("import socket; ours, theirs = socket.socketpair(); theirs.send(b'abcd')", "ours.recv(1).decode()"),
        ("import socket; ours, theirs = socket.socketpair()", "ours.send(b'a')"),
        ("ours, theirs = os.pipe(); os.write(theirs, b'abcd')", "os.read(ours, 1).decode()"),
    ],
    ids=["reading a socket", "writing a socket", "a pipe"],
)
async def test_a_bare_connection_fails(from_four_calls, setup, use):
    assert await from_four_calls(setup, use) == [None] * 4


async def test_a_database_pool_reconnects_and_closing_a_connection_disturbs_nobody(from_four_calls, postgres):
    setup = f"""
import psycopg, sqlalchemy
bare = psycopg.connect({(url := postgres.new_database())!r}, autocommit=True)
engine = sqlalchemy.create_engine({url.replace("postgresql:", "postgresql+psycopg:")!r})
def ask(query):
    with engine.connect() as connection:
        return connection.exec_driver_sql(query).scalar()
ask("SELECT 1")
is_alive = f"SELECT count(*) FROM pg_stat_activity WHERE pid = {{bare.info.backend_pid}}"
"""
    use = """bare.close() or [ask(f"SELECT '{word}' FROM pg_sleep(0.1)"), ask(is_alive)]"""
    assert await from_four_calls(setup, use) == [[word, 1] for word in WORDS]


async def test_files_keep_working_and_share_no_read_position(from_four_calls, tmp_path):
    (tmp_path / "list").write_text("abcdefgh")
    setup = f"""
import sqlite3
listed = open("{tmp_path}/list", "rb", buffering=0); listed.read(1)
logs = [open("{tmp_path}/" + mode, mode, buffering=1) for mode in ("a", "w", "a+")]
db = sqlite3.connect("{tmp_path}/own.db", isolation_level=None, check_same_thread=False, timeout=20)
db.executescript("PRAGMA journal_mode=WAL; CREATE TABLE IF NOT EXISTS said (word)")
def use(word):
    for log in logs:
        print(word, file=log)
    [(stored,)] = db.execute("INSERT INTO said VALUES (?) RETURNING word", [word])
    db.close()
    return [listed.read(2).decode(), stored]
"""
    assert await from_four_calls(setup, "use(word)") == [["bc", word] for word in WORDS]
    for mode in ("a", "w", "a+"):
        assert sorted((tmp_path / mode).read_text().split()) == sorted(WORDS)


async def test_a_datagram_socket_still_sends_from_a_port_of_its_own(from_four_calls):
    with closing(socket(type=SOCK_DGRAM)) as collector:
        collector.bind(("127.0.0.1", 0))
        collector.setblocking(False)
        setup = f"import socket; link = socket.socket(type=socket.SOCK_DGRAM); link.connect({collector.getsockname()})"
        await from_four_calls(setup, "link.send(word.encode())")
        senders = {}
        with suppress(BlockingIOError):
            while True:
                word, senders[word.decode()] = collector.recvfrom(10)
    assert (senders.keys(), len(set(senders.values()))) == (set(WORDS), 4)


async def test_no_two_calls_draw_the_same_random_numbers(from_four_calls):
    setup = """
import random, numpy as np
random.seed(1); np.random.seed(1); np.random.normal()
held = {"deep": [(random.Random(1), np.random.default_rng(1), np.random.RandomState(1))]}
plain, modern, legacy = held["deep"][0]
plain.gauss(); legacy.normal()
draws = [random.random, plain.gauss, np.random.normal, modern.random, legacy.normal,
         np.random.Generator(np.random.Philox(1)).random, lambda: modern.spawn(1)[0].random()]
"""
    drawn = await from_four_calls(setup, "[draw() for draw in draws]")
    assert [len(set(numbers)) for numbers in zip(*drawn, strict=True)] == [4] * 7


async def test_thread_pools_and_event_loops_that_were_used_at_import_work(from_four_calls):
    setup = """
from concurrent.futures import ThreadPoolExecutor
pool, loop = ThreadPoolExecutor(1), asyncio.new_event_loop()
def use(word):
    return loop.run_until_complete(asyncio.to_thread(str, pool.submit(str, word).result()))
use("import")
"""
    assert await from_four_calls(setup, "use(word)") == WORDS


async def test_a_worker_imports_no_numpy_and_a_plain_agent_gets_no_warning(open_session, caplog):
    setup = "import sys, concurrent.futures as futures; pool = futures.ThreadPoolExecutor(); pool.submit(int).result()"
    session = await open_session(AGENT.format(setup=setup, use="'numpy' in sys.modules"))
    assert ((await take_turn(session, "hi")).metadata, caplog.text) == ({"got": False}, "")


def test_start_up_and_doctor_name_what_cannot_work_in_a_worker(write_agent):
    setup = """
import multiprocessing.pool, threading
pool = multiprocessing.pool.ThreadPool(1)
threading.Thread(target=time.sleep, args=[60], name="refresher", daemon=True).start()
"""
    result = ringfence("doctor", "--agent", write_agent(AGENT.format(setup=setup, use=1)), "--port", "0")
    assert result.returncode == 0, result.stdout
    for said in (result.stdout, result.stderr):
        assert "a multiprocessing.pool.Pool" in said
        assert "the thread 'refresher'" in said
