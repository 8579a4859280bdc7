"""Carriers that post a signed webhook, read XML, and then stream a call's audio as JSON over a WebSocket."""
