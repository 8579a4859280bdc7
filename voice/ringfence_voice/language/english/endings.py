"""How often a word ends what a caller says.

benchmarks/train_endings.py fits it, on PolyAI's BANKING77 and Restaurants-8k (CC BY 4.0) and CLINC150 (CC BY 3.0).
"""

import json
from functools import cache
from pathlib import Path

ENDINGS_FILE = Path(__file__).with_name("endings.json")
SELDOM = 0.04


@cache
def _chances() -> dict[str, float]:
    return dict(json.loads(ENDINGS_FILE.read_bytes()))


def usually_leads_on(word: str) -> bool:
    return _chances().get(word, 1.0) < SELDOM
