"""User code runs in processes that can be killed.

    server ── starts ──> fork server (imports the agent once) ── forks ──> a worker for each call

A worker runs one job at a time for one call, so killing it cannot fail another. Forks share the
fork server's memory, so each is small. The server alone keeps the deadline.
"""
