"""Draws the benchmark lines on standard input: chart.py OUT.svg."""

import re
import sys
from collections import defaultdict

import matplotlib.pyplot as plt

LINE = r"peer=(\S+)/rule=(\S+)/gate=(\S+)/pass=(\S+)\s+\d+\s+(\S+) best-ms\s+(\S+) linattn-ms"


def main(path: str) -> None:
    cases: dict[str, dict[str, float]] = defaultdict(dict)
    for peer, rule, gate, name, theirs, ours in re.findall(LINE, sys.stdin.read()):
        times = cases[f"{rule}, {gate} gate, {name.replace('+', ' and ')}"]
        # Ours is the time taken beside the fastest peer, not the best of many more tries.
        if all(float(theirs) < time for other, time in times.items() if other != "linattn"):
            times["linattn"] = float(ours)
        times[peer.replace("-", " ")] = float(theirs)

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "linattn", "font.size": 9})
    figure, panels = plt.subplots(4, 2, figsize=(9, 7), layout="constrained")
    figure.suptitle("Milliseconds for T = 4096, H = 16, K = V = 128 (shorter is faster)")
    for panel, (title, times) in zip(panels.flat, cases.items(), strict=True):
        names = sorted(times, key=times.__getitem__, reverse=True)
        colours = ["#007d9c" if name == "linattn" else "#b4bcc2" for name in names]
        panel.bar_label(panel.barh(names, [times[name] for name in names], color=colours), fmt="%.0f", padding=3)
        panel.set(title=title, xticks=[], frame_on=False, xmargin=0.12)
        panel.tick_params(length=0)
    figure.savefig(path, metadata={"Date": None})


if __name__ == "__main__":
    main(sys.argv[1])
