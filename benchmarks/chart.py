"""Draw the pause against split turns: python train_finality.py CORPUS MODEL | python chart.py OUT.svg"""

import json
import sys

from matplotlib import pyplot, rcParams

rows = [json.loads(line) for line in sys.stdin]
rcParams["svg.fonttype"] = "none"
figure, axes = pyplot.subplots(figsize=(6.4, 3.4), layout="constrained")
for rule, label, colour in (("timer", "A fixed timer", "#888888"), ("evidence", "Ringfence", "#14866d")):
    points = [(row["pause_ms"], row["split_percent"]) for row in rows if row["rule"] == rule]
    axes.plot(*zip(*points, strict=True), "o-", label=label, color=colour)
(shipped,) = [(row["pause_ms"], row["split_percent"]) for row in rows if row.get("shift") == 0]
axes.annotate("default", shipped, (8, 14), textcoords="offset points", arrowprops={"arrowstyle": "-"})
axes.set(xlabel="Median pause before the turn ends (ms)", ylabel="Sentences split (%)", ylim=(0, None))
axes.spines[["top", "right"]].set_visible(False)
axes.legend(frameon=False)
figure.savefig(sys.argv[1], metadata={"Date": None, "Creator": None})
