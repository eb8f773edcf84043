"""Draws the table of docs/speed.md: how far each figure is from its target."""

import re
from collections.abc import Iterator

import matplotlib.pyplot as plt
from matplotlib.ticker import NullLocator

from projects import CHECKOUT

MET, MISSED = "#2a7ab0", "#d1571f"
RATIO = re.compile(r"([\d,.]+)x (faster|its \w+)")


def margins() -> Iterator[tuple[str, str, float]]:
    """The work, its ratio in words, and a margin that is 1 at the target and more beyond it."""
    suite = ""
    for line in (CHECKOUT / "docs/speed.md").read_text().replace("`", "").splitlines():
        cells = [cell.strip() for cell in line.split("|")[1:-1]]
        if len(cells) != 7:
            continue
        suite = cells[0] or suite
        if found := RATIO.fullmatch(cells[4]):
            ratio, target = float(found[1].replace(",", "")), float(cells[5].rstrip("x"))
            yield (f"{suite}: {cells[1]}", f"{cells[4]} (target {cells[5]})",
                   ratio / target if found[2] == "faster" else target / ratio)


def main() -> None:
    rows = list(margins())
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "forkpen", "font.size": 8})
    figure, axes = plt.subplots(figsize=(10, 0.2 * len(rows) + 0.7), layout="constrained")
    for place, (_, words, margin) in enumerate(rows):
        axes.barh(place, margin - 1, left=1, color=MET if margin >= 1 else MISSED)
        axes.annotate(words, (max(margin, 1), place), (4, 0), textcoords="offset points",
                      va="center")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlim=(0.25, 48), ylim=(len(rows), -1),
             xlabel="Speed as a multiple of the target. Orange bars, to the left, are misses")
    axes.set_xticks([0.25, 0.5, 1, 2, 4, 8], ["¼", "½", "target", "2", "4", "8"])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_yticks(range(len(rows)), [work for work, _, _ in rows])
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(CHECKOUT / "docs/speed.svg", metadata={"Date": None, "Creator": None})


main()
