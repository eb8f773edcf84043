"""Prints line coverage by folder, from gcovr's JSON summary on standard input."""

import json
import sys
from collections import defaultdict
from pathlib import Path


def print_row(name, files):
    lines = sum(file["line_total"] for file in files)
    run = sum(file["line_covered"] for file in files)
    print(f"{name:<14}{lines:>8,}{lines - run:>10,}{run / lines:>10.1%}")


files = [file for file in json.load(sys.stdin)["files"] if file["line_total"]]
folders = defaultdict(list)
for file in files:
    folders[Path(file["filename"]).parts[1]].append(file)
print(f"{'Folder':<14}{'Lines':>8}{'Not run':>10}{'Covered':>10}")
for name in sorted(folders):
    print_row(name, folders[name])
print_row("all", files)
