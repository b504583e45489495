"""Draws the benchmark lines on standard input: chart.py OUT.svg SUITE."""

import math
import re
import sys
from collections import defaultdict

import matplotlib.pyplot as plt

LINE = r"peer=([^/]+)/{case}\s+\d+\s+(\S+) best-ms\s+(\S+) linattn-ms"

# Each suite has the pattern of the cases that are drawn, their titles, and the title of the chart.
SUITES = {
    "frameworks": (
        r"rule=(\S+)/gate=(\S+)/pass=(\S+)",
        "{}, {} gate, {}",
        "Milliseconds for T = 4096, H = 16, K = V = 128",
    ),
    "llama.cpp": (
        r"model=(\S+)/type=(\S+)/call=(\S+)",
        "{}, {}, {}",
        "Milliseconds for a prompt of 512 tokens, and for 16 steps",
    ),
}


def main(path: str, suite: str) -> None:
    case_pattern, case_title, chart_title = SUITES[suite]
    cases: dict[str, dict[str, float]] = defaultdict(dict)
    for peer, *case, theirs, ours in re.findall(LINE.format(case=case_pattern), sys.stdin.read()):
        times = cases[case_title.format(*case).replace("+", " and ")]
        # Ours is the time taken beside the fastest peer, not the best of many more tries.
        if all(float(theirs) < time for other, time in times.items() if other != "linattn"):
            times["linattn"] = float(ours)
        times[peer.replace("-", " ")] = float(theirs)

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "linattn", "font.size": 9})
    bars = max(len(times) for times in cases.values())
    rows = math.ceil(len(cases) / 2)
    figure = plt.figure(figsize=(9, rows * (2 + bars) / 4), layout="constrained")
    figure.suptitle(chart_title + " (shorter is faster)")
    for number, (title, times) in enumerate(cases.items(), start=1):
        panel = figure.add_subplot(rows, 2, number)
        names = sorted(times, key=times.__getitem__, reverse=True)
        colours = ["#007d9c" if name == "linattn" else "#b4bcc2" for name in names]
        panel.bar_label(panel.barh(names, [times[name] for name in names], color=colours), fmt="%.0f", padding=3)
        panel.set(title=title, xticks=[], frame_on=False, xmargin=0.12)
        panel.tick_params(length=0)
    figure.savefig(path, metadata={"Date": None})


if __name__ == "__main__":
    main(*sys.argv[1:])
