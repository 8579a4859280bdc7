"""Calls from browsers and other WebRTC clients."""
