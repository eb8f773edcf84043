"""Prints results as a Markdown table."""

from dataclasses import dataclass

from measure import Timing

HEADER = ("| Work | forkpen (p99) | Peer (p99) | Ratio | Target | Met |\n"
          "|---|---|---|---|---|---|")


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


@dataclass
class Row:
    work: str
    ours: Timing
    peer_name: str
    peer: Timing
    faster: float | None = None  # the target: at least this many times faster,
    within: float | None = None  # or at most this many times the peer's time
    show_cpu: bool = False

    @property
    def met(self) -> bool:
        cost = self.ours.median / self.peer.median
        return cost <= (1 / self.faster if self.faster else self.within or 0)

    def cell(self, timing: Timing) -> str:
        cpu = f", {duration(timing.cpu_per_run)} CPU" if self.show_cpu else ""
        return f"{duration(timing.median)} ({duration(timing.p99)}){cpu}"

    def __str__(self) -> str:
        cost = self.ours.median / self.peer.median
        ratio = f"{1 / cost:.2f}x faster" if self.faster else f"{cost:.2f}x its time"
        target = f"{self.faster:g}x" if self.faster else f"{self.within:g}x"
        cells = [self.work, self.cell(self.ours), f"{self.peer_name}: {self.cell(self.peer)}",
                 ratio, target, "yes" if self.met else "**no**"]
        return f"| {' | '.join(cells)} |"


@dataclass
class MemoryRow:
    work: str
    ours: float
    most: float  # the target, in bytes: a peer's, if one is named
    peer_name: str | None = None
    processes: int | None = None  # that all of it added, where the target is none

    @property
    def met(self) -> bool:
        return self.ours <= self.most and not self.processes

    def __str__(self) -> str:
        ours, most = (f"{size / 1024:,.1f} KiB" for size in (self.ours, self.most))
        if self.processes is not None:
            ours, most = f"{ours}, {self.processes} processes in all", f"{most}, none"
        against = ([f"{self.peer_name}: {most}", f"{self.ours / self.most:.2f}x its memory", "1x"]
                   if self.peer_name else ["", "", most])
        return f"| {' | '.join([self.work, ours, *against, 'yes' if self.met else '**no**'])} |"


@dataclass
class Unmeasured:
    work: str
    why: str
    met = False

    def __str__(self) -> str:
        return f"| {self.work} | | {self.why} | | | **not measured** |"


@dataclass
class LoadRow:
    work: str
    calls: Timing
    lost: int

    @property
    def met(self) -> bool:
        return self.lost == 0

    def __str__(self) -> str:
        ours = f"{duration(self.calls.median)} ({duration(self.calls.p99)})"
        return (f"| {self.work} | {ours} | | {self.lost} lost of {len(self.calls.times):,} | none "
                f"| {'yes' if self.met else '**no**'} |")
