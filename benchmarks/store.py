"""How long a guard waits for the store, when it is nearly empty and when it is large.

python benchmarks/store.py [ROWS] [URL]
"""

import asyncio
import random
import sys
import tempfile
import time
from contextlib import aclosing
from pathlib import Path

from ringfence import TextMessage
from ringfence.api.party import Party
from ringfence.runtime.runtime import Runtime
from ringfence.store import schema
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


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "app.py").write_text(AGENT)
        asyncio.run(measure(folder, int(sys.argv[1]) if sys.argv[1:] else 1000, "".join(sys.argv[2:])))
