import sqlite3
from contextlib import closing, contextmanager

import psycopg


@contextmanager
def locked(url):
    """By another program, against writers."""
    is_file = "://" not in url
    with closing(sqlite3.connect(url) if is_file else psycopg.connect(url)) as other:
        tables = "" if is_file else other.execute("SELECT string_agg(relname, ',') FROM pg_stat_user_tables").fetchone()
        other.execute("BEGIN IMMEDIATE" if is_file else f"LOCK TABLE {tables[0]} IN EXCLUSIVE MODE")
        yield
