"""The store that an agent's servers use, for the commands that steer them."""

import argparse
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ringfence import RingfenceError
from ringfence.loading.importing import load_agent
from ringfence.store import Store
from ringfence.store.location import locate_store, without_password
from ringfence.versions.processor_chain import ProcessorInfo, declared

if TYPE_CHECKING:
    from ringfence.store.tables import Tables


def store_url(args: argparse.Namespace) -> str:
    return locate_store(args.agent, args.store or "")


def existing_store_url(args: argparse.Namespace) -> str | None:
    url = store_url(args)
    return url if "://" in url or Path(url).exists() else None


@contextmanager
def live_store(args: argparse.Namespace, create: bool = False) -> Iterator[tuple["Tables", list[ProcessorInfo]]]:
    """With the processors as they are written. Unless told to `create` one, a missing store reads as empty."""
    url = store_url(args) if create else existing_store_url(args)
    try:
        agent = load_agent(args.agent)
        name, written = agent.name, declared(agent)
    except RingfenceError:
        # A working copy that is broken must not stand in the way of a rollback.
        with closing(Store(existing_store_url(args), "")) as store:
            if len(names := store.open().versions.agents()) != 1:
                raise
        name, written = names[0], []
    with closing(Store(url, name)) as store:
        yield store.open(), written


def where(args: argparse.Namespace) -> str:
    return without_password(store_url(args))


def find(processors: list[ProcessorInfo], kind: str, name: str) -> ProcessorInfo:
    known = {processor.name: processor for processor in processors if processor.kind == kind}
    if name not in known:
        raise RingfenceError(f"There is no {kind} named {name!r}. There are: {', '.join(known) or 'none'}.")
    return known[name]
