"""Where an agent's store is, when nobody has said."""

import hashlib
import os
import re
from pathlib import Path

from ..common.env_file import setting
from ..common.switches import as_path
from ..loading.reference import Reference


def locate_store(reference: str | None, given: str = "") -> str:
    """Beside the agent, so that a server and the commands that steer it agree from any folder."""
    if url := given or setting("RINGFENCE_STORE"):
        return url if "://" in url else str(as_path("--store" if given else "RINGFENCE_STORE", url).resolve())
    agent = Reference.parse(reference) if reference else None
    root = agent.root if agent and not agent.is_installed else Path.cwd()
    folder = root / ".ringfence"
    if not (folder.exists() or os.access(root, os.W_OK)):
        state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
        folder = state / "ringfence" / hashlib.sha256(bytes(root)).hexdigest()[:12]
    return str(folder / f"{agent.module if agent else 'agent'}.db")


def without_password(url: str) -> str:
    return re.sub(r"(?<=password=)[^&]*", "***", re.sub(r"(://[^:/@]*):.*@", r"\1:***@", url))
