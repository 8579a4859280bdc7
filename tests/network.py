"""A small internet of our own, with a real NAT at each end and a seeded bad link between them.

    caller ------ home router ===== bad link ===== cloud router ------ server
    192.168.7.2   198.51.100.1                     203.0.113.1         10.0.0.2

The home router gives each flow a random port, and lets in only replies. The cloud router maps its address to the
server's one to one, as a cloud does. Each is a network namespace with no name, held only by a descriptor, so nothing
touches this machine's own network, and nothing outlives the processes in them.

    with internet(delay=0.15, jitter=0.03, loss=0.03) as net:
        with net.server.entered():
            server = Server(folder, "--phone-host", net.server.address, "--sip-advertise", net.server.public_address)
        with net.caller.entered():
            ...  # sockets, threads and processes that are made here stay there
"""

import contextlib
import ctypes
import fcntl
import heapq
import itertools
import os
import random
import select
import struct
import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import pytest

from support import system_program

CLONE_NEWNET, TUNSETIFF, IFF_TUN_NO_PI = 0x40000000, 0x400454CA, 0x1001
HOME_NAT = """table ip nat {
    chain leaving { type nat hook postrouting priority srcnat; oifname "wan" masquerade fully-random; }
    chain private { type filter hook prerouting priority raw; iifname "wan" ip daddr 192.168.0.0/16 drop; }
    chain strangers { type filter hook input priority filter; iifname "wan" drop; }
}"""
CLOUD_NAT = """table ip nat {
    chain private { type filter hook prerouting priority raw; iifname "wan" ip daddr 10.0.0.0/8 drop; }
    chain arriving { type nat hook prerouting priority dstnat; ip daddr 203.0.113.1 dnat to 10.0.0.2; }
    chain leaving { type nat hook postrouting priority srcnat; ip saddr 10.0.0.2 snat to 203.0.113.1; }
}"""


def _system_call(name, *arguments):
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments):
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")


@contextlib.contextmanager
def _coming_back():
    with open("/proc/thread-self/ns/net") as present:
        yield lambda: _system_call("setns", present.fileno(), CLONE_NEWNET)


class Host:
    """A network namespace."""

    def __init__(self, address, public_address=None):
        self.address, self.public_address = address, public_address or address
        with _coming_back() as come_back:
            _system_call("unshare", CLONE_NEWNET)
            try:
                self._descriptor = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
            finally:
                come_back()
        self.path = f"/proc/{os.getpid()}/fd/{self._descriptor}"  # for `nsenter --net=`

    @contextlib.contextmanager
    def entered(self):
        """Moves this thread, and so every task of its event loop."""
        with _coming_back() as come_back:
            _system_call("setns", self._descriptor, CLONE_NEWNET)
            try:
                yield self
            finally:
                come_back()

    def run(self, program, *arguments, script=""):
        with self.entered():
            subprocess.run([system_program(program), *arguments], input=script, text=True, check=True, timeout=30)

    def ip(self, *commands):
        self.run("ip", "-batch", "-", script="\n".join([*commands, ""]))

    def close(self):
        os.close(self._descriptor)


class BadLink:
    """Carries IP packets between two TUN devices, since not every kernel has netem. Its fields may be changed.

    Each way, a packet takes `delay` seconds, give or take `jitter`, or is lost. A `loss` of 1 cuts the link.
    """

    def __init__(self, ends, delay, jitter, loss, seed):
        self.delay, self.jitter, self.loss = delay, jitter, loss
        self.carried = self.lost = 0
        self.watch = lambda packet: None  # is shown each IP packet, from the link's thread
        self._other_end, self._chance = dict(zip(ends, ends[::-1], strict=True)), random.Random(seed)
        self._closed = False
        self._thread = threading.Thread(target=self._carry, daemon=True)
        self._thread.start()

    def _carry(self):
        on_the_way, order = [], itertools.count()
        while not self._closed:
            wait = min(on_the_way[0][0] - time.monotonic(), 0.1) if on_the_way else 0.1
            for end in select.select(list(self._other_end), [], [], max(wait, 0))[0]:
                self.watch(packet := os.read(end, 1 << 16))
                if self._chance.random() < self.loss:
                    self.lost += 1
                else:
                    due = time.monotonic() + self.delay + self._chance.uniform(-self.jitter, self.jitter)
                    heapq.heappush(on_the_way, (due, next(order), self._other_end[end], packet))
            while on_the_way and on_the_way[0][0] <= time.monotonic():
                os.write(*heapq.heappop(on_the_way)[2:])
                self.carried += 1

    def close(self):
        self._closed = True
        self._thread.join()


def _connect(host, router, rules, stack):
    """Puts `host` behind `router`, and returns the router's end of the link."""
    gateway = host.address.rpartition(".")[0] + ".1"
    with router.entered():
        stack.callback(os.close, end := os.open("/dev/net/tun", os.O_RDWR))
        fcntl.ioctl(end, TUNSETIFF, struct.pack("16sH22x", b"wan", IFF_TUN_NO_PI))
        with open("/proc/sys/net/ipv4/ip_forward", "w") as setting:  # each namespace has its own
            setting.write("1")
    router.ip(
        f"link add lan type veth peer name eth0 netns {host.path}",
        *(f"address add {gateway}/24 dev lan", f"address add {host.public_address}/32 dev wan"),
        *(f"address replace {router.address}/32 dev wan", "link set lo up", "link set lan up", "link set wan up"),
        "route add default dev wan",
    )
    router.run("nft", "-f", "-", script=rules)
    host.ip(
        *("link set eth0 addrgenmode none", f"address add {host.address}/24 dev eth0"),
        *("link set lo up", "link set eth0 up", f"route add default via {gateway}"),
    )
    return end


@contextlib.contextmanager
def internet(delay=0.0, jitter=0.0, loss=0.0, seed=0):
    """Gives `caller`, `server`, `link`, and `public`: a host that both can reach, for STUN, TURN or a proxy.

    `home` is the caller's router.
    """
    if sys.platform != "linux":
        pytest.skip("network namespaces need Linux")
    with contextlib.ExitStack() as stack:
        addresses = [("192.168.7.2", "198.51.100.1"), ("198.51.100.1",), ("203.0.113.2",), ("10.0.0.2", "203.0.113.1")]
        try:
            caller, home, cloud, server = [stack.enter_context(contextlib.closing(Host(*each))) for each in addresses]
        except PermissionError:
            pytest.skip("network namespaces need root")
        ends = [_connect(caller, home, HOME_NAT, stack), _connect(server, cloud, CLOUD_NAT, stack)]
        link = stack.enter_context(contextlib.closing(BadLink(ends, delay, jitter, loss, seed)))
        yield SimpleNamespace(caller=caller, server=server, public=cloud, home=home, link=link)
