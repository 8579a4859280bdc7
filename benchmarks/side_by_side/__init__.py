"""Ringfence beside Pipecat and LiveKit Agents, measured from a carrier's side of the line."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))  # for its carrier and its Vosk model
