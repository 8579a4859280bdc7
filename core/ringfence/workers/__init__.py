"""User code runs in processes that can be killed.

    server ── starts ──> nursery (imports the agent once) ── forks ──> a worker for each call

A worker runs one job at a time for one call, so killing it cannot fail another. Forks share the
nursery's memory, so each is small. The server alone keeps the deadline.
"""
