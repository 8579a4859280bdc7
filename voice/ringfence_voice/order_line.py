"""The demo's agent, under the name that commands know it by. Its default store is named after this module."""

from .demo.order_line import agent

__all__ = ["agent"]
