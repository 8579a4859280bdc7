"""Objects from before a fork that are wrong after it: random generators, and whatever has threads or connections."""

import contextlib
import gc
import queue
import random
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any


def _initialize_again(each: Any) -> None:
    each.__init__()


def _reseed_bit_generator(bits: Any) -> None:
    bits.state = type(bits)().state
    if hasattr(seeds := getattr(bits, "seed_seq", None), "spawn"):
        _initialize_again(seeds)


def _forget_spare_normal(generator: Any) -> None:
    generator.set_state(generator.get_state(legacy=False) | {"has_gauss": 0})


def _reseed_torch(generator: Any) -> None:
    if generator.device.type == "cpu":  # a GPU cannot be used after a fork
        generator.seed()


def _forget_threads(pool: Any) -> None:
    """It believes that it has idle threads, so it would start none."""
    pool._threads, pool._work_queue = set(), queue.SimpleQueue()
    pool._idle_semaphore, pool._shutdown_lock = threading.Semaphore(0), threading.Lock()


def _renew_event_loop(loop: Any) -> None:
    if not (loop.is_closed() or loop.is_running()):
        _replaced.append(dict(vars(loop)))
        _initialize_again(loop)


def _reconnect_on_next_request(connection: Any) -> None:
    connection.sock = None


def _empty_connection_pool(engine: Any) -> None:
    if isinstance(engine.pool, sys.modules["sqlalchemy.pool"].QueuePool):  # the others may hold a database in memory
        _replaced.append(engine.pool)
        engine.dispose(close=False)


_replaced: list[object] = []  # kept, so that no finalizer acts on what belongs to the parent
# By name, since a library that the agent has not imported must not be imported for this.
RENEWALS: dict[str, Callable[[Any], None]] = {
    "random.Random": random.Random.seed,
    "numpy.random.BitGenerator": _reseed_bit_generator,
    "numpy.random.RandomState": _forget_spare_normal,
    "torch.Generator": _reseed_torch,
    "concurrent.futures.thread.ThreadPoolExecutor": _forget_threads,
    "asyncio.SelectorEventLoop": _renew_event_loop,
    "http.client.HTTPConnection": _reconnect_on_next_request,
    "sqlalchemy.engine.Engine": _empty_connection_pool,
}
UNUSABLE: dict[str, Callable[[Any], object]] = {  # with a test of whether it is still open
    "concurrent.futures.process.ProcessPoolExecutor": lambda pool: not getattr(pool, "_shutdown_thread", True),
    "multiprocessing.pool.Pool": lambda pool: getattr(pool, "_state", "") == "RUN",
    "multiprocessing.queues.Queue": lambda shared: not getattr(shared, "_closed", True),
    "subprocess.Popen": lambda program: getattr(program, "stdin", None) and not program.stdin.closed,
}


class InheritedObjects:
    """Found once, in the fork server, and renewed in each worker."""

    def __init__(self) -> None:
        names = {id(kind): name for name in (*RENEWALS, *UNUSABLE) for kind in _loaded_classes(name)}
        gc.unfreeze()  # frozen objects are not listed
        objects = gc.get_objects()
        if "torch" in sys.modules:  # the collector does not track its generators, only what holds them
            objects += gc.get_referents(*objects)
        found = {id(each): each for each in objects if id(type(each)) in names}
        self._found = [(names[id(type(each))], each) for each in found.values()]

    def renew(self) -> None:
        for name, each in self._found:
            if name in RENEWALS:
                with contextlib.suppress(AttributeError):  # its constructor failed, or it is a stand-in
                    RENEWALS[name](each)

    def unusable(self) -> list[str]:
        """What exists now, and cannot be made to work in a worker."""
        pools = [each for name, each in self._found if RENEWALS.get(name) is _forget_threads]
        replaced = {
            threading.current_thread(),
            *(thread for pool in pools for thread in vars(pool).get("_threads", ())),
        }
        threads = {f"the thread {thread.name!r}" for thread in threading.enumerate() if thread not in replaced}
        others = {f"a {name}" for name, each in self._found if name in UNUSABLE and UNUSABLE[name](each)}
        return [*sorted(others), *sorted(threads)]


def _loaded_classes(name: str) -> Iterator[type]:
    """The class and its subclasses, if its module has been imported."""
    module, _, attribute = name.rpartition(".")
    kinds = [kind] if isinstance(kind := getattr(sys.modules.get(module), attribute, None), type) else []
    while kinds:
        yield (kind := kinds.pop())
        kinds += type.__subclasses__(kind)
