"""Declaring a setting, and reading its kinds of value. A parser raises ValueError for a wrong one."""

import ipaddress
import math
import re
from collections.abc import Callable
from dataclasses import field
from typing import Any

Network = ipaddress.IPv4Network | ipaddress.IPv6Network


def setting(default: Any, help: str, parse: Any = str, variable: str | None = None) -> Any:
    return field(default=default, metadata={"help": help, "parse": parse, "variable": variable})


def listed(text: str) -> tuple[str, ...]:
    return tuple(item.strip() for item in text.split(",") if item.strip())


def between(low: float, high: float = math.inf, kind: Callable[[str], float] = int) -> Callable[[str], float]:
    def parse(text: str) -> float:
        if not low <= (value := kind(text)) <= high or value == math.inf:
            raise ValueError
        return value

    return parse


def matching(pattern: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError
        return text

    return parse


def networks(text: str) -> tuple[Network, ...]:
    return tuple(ipaddress.ip_network(each, strict=False) for each in listed(text))


def port_range(text: str) -> range:
    low, high = map(int, text.split("-"))
    if not (0 < low < high <= 65535):
        raise ValueError
    return range(low + low % 2, high + 1, 2)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


port_number = between(0, 65535)
http_url = matching(r"https?://[^\s/?#]+(/[^\s?#]*)?")
