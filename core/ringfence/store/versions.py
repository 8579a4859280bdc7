"""Pushed versions of processors, and which of them are live."""

import time
from typing import Any

from sqlalchemy import select

from ..common.errors import RingfenceError
from ..versions.processor_chain import Deployment, ProcessorInfo
from ..versions.snapshot import Snapshot
from .database import Database
from .schema import deployments, snapshots, versions


class Versions:
    def __init__(self, database: Database, agent: str) -> None:
        self._database = database
        self._agent = agent
        self._deployed = (
            select(deployments, versions.c.version, versions.c.snapshot, versions.c.options)
            .outerjoin_from(deployments, versions, deployments.c.version_id == versions.c.id)
            .where(deployments.c.agent == agent)
            .order_by(deployments.c.name)
        )

    def push(self, processor: ProcessorInfo, version: str, snapshot: Snapshot) -> None:
        row = {"agent": self._agent, "kind": processor.kind, "name": processor.name, "version": version}
        details = {"snapshot": snapshot.digest, "options": processor.options, "pushed_at": time.time()}
        with self._database.write() as connection:
            add = self._database.upsert(versions).on_conflict_do_nothing().returning(versions.c.id)
            if connection.scalar(add, row | details) is None:
                raise RingfenceError(f"{processor.name} already has a version {version}, and a version never changes.")
            code = {"digest": snapshot.digest, "reference": snapshot.reference, "archive": snapshot.archive}
            connection.execute(self._database.upsert(snapshots).on_conflict_do_nothing(), code)

    def pushed(self, kind: str) -> list[tuple[ProcessorInfo, float]]:
        """Every version with the time of its push, oldest first."""
        query = select(versions).where(versions.c.agent == self._agent, versions.c.kind == kind).order_by(versions.c.id)
        with self._database.read() as connection:
            return [(_processor(row), row.pushed_at) for row in connection.execute(query)]

    def snapshot(self, digest: str) -> Snapshot:
        with self._database.read() as connection:
            row = connection.execute(select(snapshots).where(snapshots.c.digest == digest)).one()
        return Snapshot(row.reference, row.archive)

    def deployed(self) -> list[Deployment]:
        with self._database.read() as connection:
            rows = connection.execute(self._deployed)
            return [
                Deployment(row.kind, row.name, row.active, _processor(row) if row.version else None) for row in rows
            ]

    def deploy(self, processor: ProcessorInfo) -> None:
        wanted = {"agent": self._agent, "kind": processor.kind, "name": processor.name, "version": processor.version}
        self._set(
            processor.kind, processor.name, version_id=select(versions.c.id).filter_by(**wanted).scalar_subquery()
        )

    def undeploy(self, kind: str, name: str) -> None:
        self._set(kind, name, version_id=None)

    def set_active(self, kind: str, name: str, active: bool) -> None:
        self._set(kind, name, active=active)

    def agents(self) -> list[str]:
        """The names of all agents that have pushed to this database."""
        with self._database.read() as connection:
            return list(connection.scalars(select(versions.c.agent).distinct()))

    def _set(self, kind: str, name: str, **changes: Any) -> None:
        row = {"agent": self._agent, "kind": kind, "name": name, "active": True} | changes
        insert = self._database.upsert(deployments).values(row)
        with self._database.write() as connection:
            connection.execute(insert.on_conflict_do_update(index_elements=["agent", "kind", "name"], set_=changes))


def _processor(row: Any) -> ProcessorInfo:
    options = row.options | {"listen_for": tuple(row.options.get("listen_for", ()))}
    return ProcessorInfo(row.kind, row.name, version=row.version, snapshot=row.snapshot, **options)
