"""What a pod needs to start sandboxes. Without any part of that, none starts."""

import pytest

from harness import wait_for

CAPABILITIES = ["SYS_ADMIN", "SETUID", "SETGID"]
ENOUGH = {"runAsUser": 0, "allowPrivilegeEscalation": False, "readOnlyRootFilesystem": True,
          "capabilities": {"drop": ["ALL"], "add": CAPABILITIES},
          "seccompProfile": {"type": "Unconfined"}, "appArmorProfile": {"type": "Unconfined"}}
TOO_LITTLE = {
    "ordinary-user": {"runAsUser": 1000},
    "default-seccomp": {"seccompProfile": {"type": "RuntimeDefault"}},
    **{f"no-{name.lower().replace('_', '-')}":
       {"capabilities": {"drop": ["ALL"], "add": sorted(set(CAPABILITIES) - {name})}}
       for name in CAPABILITIES},
}
SCRIPT = ("grep -E '^(Uid|Cap(Inh|Prm|Eff|Amb)|NoNewPrivs)' /proc/self/status; "
          "cd /var/lib/forkpen; "
          "forkpen run --empty -- sh -c 'echo inside $(hostname) $(ls -d /proc/[0-9]* | wc -l)'")


@pytest.fixture(scope="module")
def outcome(cluster):
    containers = {"enough": {}, **TOO_LITTLE}
    cluster.apply({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "privileges"},
        "spec": {"restartPolicy": "Never",
                 "volumes": [{"name": name, "emptyDir": {}} for name in containers],
                 "containers": [{"name": name, "image": cluster.image, "args": ["sh", "-c", SCRIPT],
                                 "volumeMounts": [{"name": name, "mountPath": "/var/lib/forkpen"}],
                                 "securityContext": {**ENOUGH, **change}}
                                for name, change in containers.items()]}})
    wait_for(lambda: cluster.get("pod", "privileges")["status"]["phase"] == "Failed", 300)
    yield lambda container: cluster.kubectl("logs", "privileges", "-c", container)
    cluster.kubectl("delete", "pod", "privileges")


def test_the_server_keeps_no_privilege_and_a_sandbox_has_its_own_processes(outcome):
    *status, inside = [line.split() for line in outcome("enough").splitlines()]
    assert inside[:2] == ["inside", "forkpen"] and int(inside[2]) < 6, inside
    values = {name: set(rest) for name, *rest in status}
    assert values.pop("Uid:") == {"1000"} and values.pop("NoNewPrivs:") == {"1"}
    assert list(values.values()) == [{"0" * 16}] * 4


@pytest.mark.parametrize("container", TOO_LITTLE)
def test_with_less_it_fails_closed(outcome, container):
    said = outcome(container)
    assert said and "inside forkpen" not in said
