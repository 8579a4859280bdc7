"""How long a guard waits for the store, when it is nearly empty and when it is large.

python benchmarks/store.py [ROWS] [URL]
python benchmarks/store.py calls [TURNS] [URL]    how long the record of calls takes to read
"""

import asyncio
import random
import statistics
import sys
import tempfile
import time
import timeit
from contextlib import aclosing, closing
from pathlib import Path

from sqlalchemy import text

from ringfence import TextMessage
from ringfence.api.party import Party
from ringfence.runtime.runtime import Runtime
from ringfence.store import Store, schema
from ringfence.store.call_reader import CallFilter
from ringfence.store.terms import Index

AGENT = """
import random, statistics, time
from ringfence import *

def guard(user, messages, channel):
    rows, made = int(messages[0].text), []
    def any_row(): return random.randrange(rows)
    operations = {
        "User.find": lambda: User.find(f"u{any_row()}").data,
        "user.update": lambda: User(f"u{any_row()}").update(seen=time.time()),
        "chat_history": lambda: User(f"u{any_row() // 10}").chat_history(),
        "Data.create": lambda: made.append(Data.create("orders", {"number": any_row(), "note": "a red teapot"}).id),
        "Data.update": lambda: Data.update("orders", 1 + any_row(), {"status": "sent"}),
        "Data.get, a page": lambda: Data.get("orders"),
        "Data.get, a common value": lambda: Data.get("orders", {"status": "open"}),
        "Data.get, two fields": lambda: Data.get("orders", {"status": "open", "number": any_row()}),
        "Data.get, a range": lambda: Data.get("orders", {"number": {"$gt": any_row()}}),
        "Data.search, three words": lambda: Data.search("orders", f"please deliver w{any_row() % 5000}"),
        "Data.delete": lambda: Data.delete("orders", made.pop()),
    }
    times = {name: [] for name in operations}
    for name, operation in operations.items():
        for _ in range(300):
            began = time.perf_counter()
            operation()
            times[name].append((time.perf_counter() - began) * 1000)
    return Block("", {name: statistics.quantiles(each, n=20)[9::9] for name, each in times.items()})

agent = Agent(model=str, timeout=600, pre_processors=[PreProcessor(name="guard", execute=guard)])
"""


def fill(database, start, stop):
    """That many users, turns and entries, written in bulk."""
    index, now, ours = Index("agent", "orders"), time.time(), {"agent": "agent"}
    for first in range(start, stop, 20_000):
        numbers = range(first, min(first + 20_000, stop))
        words = [f"please deliver w{random.randrange(5000)} w{random.randrange(5000)}" for _ in numbers]
        orders = [{"number": n, "status": "open", "note": note} for n, note in zip(numbers, words, strict=True)]
        entry = ours | {"collection": "orders", "created_at": now, "updated_at": now}
        turn = ours | {"at": now, "call_id": "c", "channel": "voice", "thread": "", "outcome": "answered"}
        turn["words"] = {"user": "where is my order", "assistant": "It is on its way."}
        with database.write() as connection:
            connection.execute(schema.users.insert(), [ours | {"id": f"u{n}", "data": {"n": n}} for n in numbers])
            connection.execute(
                schema.turns.insert(), [turn | {"key": str(n), "user_id": f"u{n // 10}"} for n in numbers]
            )
            add = schema.entries.insert().returning(schema.entries.c.id, schema.entries.c.data)
            terms = [
                {"field": field, "value": value, "entry_id": id}
                for id, data in connection.execute(add, [entry | {"data": order} for order in orders])
                for field, value in index.terms(data, None)
            ]
            connection.execute(schema.terms.insert(), terms)


async def measure(folder, rows, url):
    async with aclosing(Runtime.load(f"{folder}/app.py", url or f"{folder}/{rows}.db")) as runtime:
        fill(runtime.store.open().database, 0, rows)
        await runtime.start()
        session = runtime.session("voice", Party())
        turn = await session.take([TextMessage(str(rows))])
        await session.close()
    print(f"{rows:,} rows in each table: median and p95")
    for name, (median, p95) in turn.metadata.items():
        print(f"  {name:26} {median:5.2f} {p95:6.2f} ms")


def fill_record(database, turns):
    """Thirty days of calls, each of five turns with three steps. One call in 50 fails, and one in 10 is blocked."""
    calls, began, month = turns // 5, time.time() - 30 * 86_400, 30 * 86_400.0
    words = """'{"user": "where is my order", "assistant": "It is on its way."}'"""
    tables = {
        "calls (key, agent, call_id, user_id, direction, caller, called, started_at, ended_at, outcome, reason, "
        "turn_count, blocks, failures, blocked, failed, details)": (
            calls,
            f"'k' || i, 'agent', 'c' || i, '+1' || (i % 9973), 'inbound', '+1' || (i % 9973), '+2', "
            f"{began} + i * {month / calls}, {began} + i * {month / calls} + 60, 'answered', 'caller hung up', "
            "5, 0, 0, i % 10 = 0, i % 50 = 0, '{}'",
        ),
        "turns (agent, key, at, user_id, call_id, call_key, channel, thread, outcome, words)": (
            turns,
            f"'agent', 't' || i, {began} + i * {month / turns}, '+1' || (i / 5 % 9973), 'c' || (i / 5), "
            f"'k' || (i / 5), 'voice', '', 'answered', {words}",
        ),
        "steps (turn_key, kind, name, verdict, start, duration)": (
            turns * 3,
            "'t' || (i / 3), 'preprocessor', 'guard', 'passed', 0, 1",
        ),
        "counts (agent, at, channel, measure, name, count)": (
            2880 * 24,
            f"'agent', {int(began // 900 * 900)} + i / 24 * 900, 'voice', 'wait', '' || (i % 24 * 100 + 100), 15",
        ),
    }
    for table, (rows, values) in tables.items():
        numbers = f"WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < {rows - 1})"
        with database.write() as connection:
            connection.execute(text(f"INSERT INTO {table} {numbers} SELECT {values} FROM n"))
    if "://" in database.name:  # as autovacuum would have
        with database.write() as connection:
            connection.execute(text("ANALYZE"))


def measure_record(turns, url):
    with closing(Store(url, "agent")) as store:
        tables, now = store.open(), time.time()
        fill_record(tables.database, turns)

        def find(**wanted):
            return lambda: tables.call_reader.find(CallFilter(**wanted), 50)

        reads = {
            "the latest 50": find(),
            "failed, since yesterday": find(failed=True, since=now - 86_400),
            "a caller's": find(number="+1777"),
            "a user's, failed": find(user_id="+1777", failed=True),
            "the line's own number": find(number="+2", until=now - 20 * 86_400),
            "live": find(live=True),
            "busy, of which there are none": find(outcome="busy"),
            "outbound, likewise": find(direction="outbound"),
            "the line's number, failed": find(number="+2", failed=True),
            "the line's number, busy": find(number="+2", outcome="busy"),
            "one call, whole": lambda: tables.call_reader.read(f"c{random.randrange(turns // 5)}"),
            "counts of a day, by hour": lambda: tables.counts.between(now - 86_400, now, 3600),
            "counts of 30 days, by day": lambda: tables.counts.between(now - 30 * 86_400, now, 86_400),
        }
        assert len(tables.call_reader.read("c1")[0]["timeline"][4]["steps"]) == 3
        print(f"{turns:,} turns: median and slowest of 9")
        for name, read in reads.items():
            times = [seconds * 1000 for seconds in timeit.repeat(read, number=1, repeat=9)]
            print(f"  {name:30} {statistics.median(times):6.1f} {max(times):6.1f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        if sys.argv[1:2] == ["calls"]:
            measure_record(int(sys.argv[2]) if sys.argv[2:] else 1000, "".join(sys.argv[3:]) or f"{folder}/calls.db")
        else:
            Path(folder, "app.py").write_text(AGENT)
            asyncio.run(measure(folder, int(sys.argv[1]) if sys.argv[1:] else 1000, "".join(sys.argv[2:])))
