"""Changing a guard on a live line.

    push: working copy ──> snapshot in the store        deploy: snapshot ──> each server's chain

Each deployed snapshot runs in a fork server of its own, so that it shares no module with the working copy.
"""
