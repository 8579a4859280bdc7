"""Fit the model of whether words make a whole request, and write its weights: train_completeness.py FILE ...

Each file is one subject, with a request on each line. It first prints how well each subject is judged by a model fitted
on the others. The weights that ship are fitted on PolyAI's BANKING77 and Restaurants-8k (CC BY 4.0) and on CLINC150
(CC BY 3.0).
"""

import argparse
import json
import random
import re
from collections import Counter
from pathlib import Path

from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from ringfence_voice.language.english.completeness import WEIGHTS_FILE, features_of

FEWEST_USES = 8
FORGETFULNESS = 12  # a word used this often is taken for an unknown one in a third of its requests
Request = list[str]


def requests_in(file: Path) -> list[Request]:
    lines = sorted(set(file.read_text().lower().replace("’", "'").splitlines()))
    return [words for line in lines if (words := re.findall(r"[\w']+", line))]


def prefixes(request: Request, known: set[str]) -> list[tuple[list[str], bool]]:
    return [(features_of(request[:end], known), end == len(request)) for end in range(1, len(request) + 1)]


def fit(requests: list[Request]) -> tuple[set[str], dict[str, float]]:
    uses, draw = Counter(word for request in requests for word in request), random.Random(0).random
    known = {word for word, count in uses.items() if count >= FEWEST_USES and not word[0].isdigit()}
    rows = []
    for request in requests:
        kept = {word for word in request if word in known and draw() > FORGETFULNESS / (2 * FORGETFULNESS + uses[word])}
        rows += prefixes(request, kept)
    counter = CountVectorizer(analyzer=list, min_df=5)
    features = counter.fit_transform(features for features, _ in rows)
    model = LogisticRegression(C=0.5, fit_intercept=False, solver="liblinear").fit(features, [end for _, end in rows])
    weights = zip(counter.get_feature_names_out(), model.coef_[0], strict=True)
    return known, {name: round(float(weight), 1) for name, weight in weights if abs(weight) >= 0.25}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    subjects = {file.stem: requests_in(file) for file in parser.parse_args().files}
    for name, held_out in subjects.items() if len(subjects) > 1 else ():
        known, weights = fit([each for other in subjects if other != name for each in subjects[other]])
        rows = [row for request in held_out for row in prefixes(request, known)]
        scores = [sum(weights.get(each, 0) for each in features) for features, _ in rows]
        print(f"{name}: area under the ROC curve {roc_auc_score([end for _, end in rows], scores):.3f}")
    known, weights = fit([each for requests in subjects.values() for each in requests])
    model = {"words": " ".join(sorted(known)), "weights": weights}
    WEIGHTS_FILE.write_text(json.dumps(model, sort_keys=True, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
