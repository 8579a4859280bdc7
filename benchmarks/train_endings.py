"""Fit how often each English word ends a sentence, and write the table: train_endings.py FILE ...

Each file has a request on each line. The table that ships is fitted on PolyAI's BANKING77 and Restaurants-8k
(CC BY 4.0) and on CLINC150 (CC BY 3.0).
"""

import argparse
import json
import re
from collections import Counter
from pathlib import Path

from ringfence_voice.language.english.endings import ENDINGS_FILE

FEWEST_USES = 15


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    lines = {line for file in parser.parse_args().files for line in file.read_text().lower().splitlines()}
    sentences = [re.findall(r"[a-z][a-z']*|\d+", each) for line in lines for each in re.split(r"[.?!]+\s", line)]
    uses = Counter(word for words in sentences for word in words if not word.isdigit())
    ends = Counter(words[-1] for words in sentences if words)
    overall = ends.total() / uses.total()
    # One more use, which ends a sentence as often as any word does, keeps a rare word from seeming certain.
    chances = {word: round((ends[word] + overall) / (uses[word] + 1), 3) for word in uses if uses[word] >= FEWEST_USES}
    ENDINGS_FILE.write_text(json.dumps(chances, sort_keys=True, separators=(",", ":")) + "\n")
    print(f"{len(chances)} words from {len(sentences)} sentences")


if __name__ == "__main__":
    main()
