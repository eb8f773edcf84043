"""What a large policy adds to a command."""

from collections.abc import Iterator
from pathlib import Path

from measure import Timing, compare
from projects import forkpen_itself, sh
from report import Row
from suites import suite


def thousand_rules() -> str:
    """`true` matches only the last rule, and is checked against every stricter one first."""
    def rules(verb: str, count: int) -> str:
        return "".join(f'    - "tool{i} {verb} --flag{i} *"\n' for i in range(count))
    return (f"commands:\n  unmatched: ask\n  deny:\n{rules('drop', 333)}"
            f"  ask:\n{rules('push', 333)}  allow:\n{rules('list', 333)}    - \"true\"\n")


@suite
def policy(scratch: Path) -> Iterator[Row]:
    folder, file = forkpen_itself(scratch), scratch / "thousand.yaml"
    file.write_text(thousand_rules())
    sh(folder, f"forkpen create ruled --policy {file}; forkpen create free")
    ours, peer = Timing("forkpen shell ruled -c true"), Timing("forkpen shell free -c true")
    compare(folder, ours, peer, runs=100, rounds=6)
    sh(folder, "forkpen rm ruled free")
    yield Row("`shell -c true` under 1,000 rules", ours, "no rules", peer, within=1.1)
