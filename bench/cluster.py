"""Sandboxes a second on the tests' two-node Kubernetes, against one pod for each, and their costs.

It needs root and starts a cluster, so it runs only as `./dev bench cluster`.
"""

import os
import platform
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/cluster"))

from kubernetes import Cluster, running_cluster  # noqa: E402
from release import Client, Release, installed  # noqa: E402

PODS = 40
CLIENTS = 8
SECONDS = 8
IDLE = 100
TARGET = 50


def pods_per_second(cluster: Cluster) -> float:
    """All at once, from the smallest image, already on the nodes. Removal is not counted."""
    pods = [{"apiVersion": "v1", "kind": "Pod",
             "metadata": {"name": f"one-{i}", "labels": {"bench": "one"}},
             "spec": {"restartPolicy": "Never", "automountServiceAccountToken": False,
                      "containers": [{"name": "one", "image": "localhost/busybox:test",
                                      "command": ["/bin/true"]}]}} for i in range(PODS)]
    start = time.monotonic()
    cluster.apply({"apiVersion": "v1", "kind": "List", "items": pods})
    while len(cluster.kubectl("get", "pods", "-l", "bench=one", "-o", "name",
                              "--field-selector=status.phase=Succeeded").split()) < PODS:
        assert time.monotonic() - start < 600, "the pods did not all succeed"
        time.sleep(0.5)
    rate = PODS / (time.monotonic() - start)
    cluster.kubectl("delete", "pods", "-l", "bench=one")
    return rate


def run(client: Client, **where: object) -> None:
    assert client.call("run", argv=["/bin/true"], **where)["exit_code"] == 0


def create_run_remove(client: Client) -> None:
    sandbox = client.call("sandbox_create", empty=True)["id"]
    run(client, sandbox=sandbox)
    client.call("sandbox_remove", sandbox=sandbox)


def per_second(release: Release, action: Callable[[Client], None]) -> float:
    def repeat(client: Client) -> int:
        count = 0
        while time.monotonic() < start + SECONDS:
            action(client)
            count += 1
        return count

    clients = [release.service() for _ in range(CLIENTS)]
    action(clients[0])
    start = time.monotonic()
    with ThreadPoolExecutor(CLIENTS) as pool:
        return sum(pool.map(repeat, clients)) / (time.monotonic() - start)


def median_ms(action: Callable[[], object], runs: int) -> str:
    def timed() -> float:
        start = time.perf_counter()
        action()
        return time.perf_counter() - start

    return f"{statistics.median(timed() for _ in range(runs)) * 1000:.3g} ms"


def memory_of(release: Release) -> int:
    """Of the first pod's cgroup, the kernel's included, without the cache that can be dropped."""
    usage, *stat = release.cluster.kubectl(
        "exec", f"{release.name}-0", "--", "cat", "/sys/fs/cgroup/memory/memory.usage_in_bytes",
        "/sys/fs/cgroup/memory/memory.stat").splitlines()
    return int(usage) - int(dict(map(str.split, stat))["total_inactive_file"])


def costs(release: Release) -> dict[str, str]:
    owner, other = release.pod(0), release.pod(1)
    before = memory_of(release)
    sandboxes = [owner.call("sandbox_create", empty=True)["id"] for _ in range(IDLE)]
    for sandbox in sandboxes:
        owner.call("run", sandbox=sandbox, argv=["sleep", "600"], detach=True)
    each = (memory_of(release) - before) / IDLE
    found = {
        "Memory of a pod with no sandbox left": f"{before / 2**20:.0f} MiB",
        "Memory of a sandbox with one sleeping process": f"{each / 2**20:.1f} MiB",
        "A command through its owner": median_ms(lambda: run(owner, sandbox=sandboxes[0]), 200),
        "A command through the other pod": median_ms(lambda: run(other, sandbox=sandboxes[0]), 200),
        "`sandbox_create`": median_ms(lambda: other.call("sandbox_create", empty=True), 50),
    }
    start = time.monotonic()
    release.cluster.kubectl("delete", "pod", f"{release.name}-0")
    found[f"Deleting a pod with {IDLE} sandboxes, of which 3 s are a pause"] = (
        f"{time.monotonic() - start:.1f} s")
    for sandbox in sandboxes:
        run(other, sandbox=sandbox)
    return found


def main() -> None:
    print(f"Linux {platform.release()}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}\n")
    with running_cluster() as cluster:
        with installed(cluster, "bench") as release:
            pods = pods_per_second(cluster)
            once = per_second(release, lambda client: run(client, empty=True))
            kept = per_second(release, create_run_remove)
            used = costs(release)
    print("| `/bin/true` in a new sandbox | A second | Ratio | Target | Met |")
    print("|---|---|---|---|---|")
    print(f"| One pod for each | {pods:.2f} | | | |")
    for work, rate in ("`run`", once), ("`sandbox_create`, `run`, `sandbox_remove`", kept):
        print(f"| {work} | {rate:.0f} | {rate / pods:.0f}x | {TARGET}x | "
              f"{'yes' if rate >= TARGET * pods else '**no**'} |")
    print("\n| Cost | |\n|---|---|")
    for name, value in used.items():
        print(f"| {name} | {value} |")


main()
