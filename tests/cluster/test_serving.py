"""The chart's pods as one server. tests/components/test_cluster.py has the finer points."""

import pytest

from harness import wait_for
from release import Release, installed


@pytest.fixture(scope="module")
def release(cluster):
    with installed(cluster, "served") as running:
        yield running


def test_made_through_one_pod_used_through_the_other_and_found_after_a_drain(cluster, release):
    nodes = [cluster.get("pod", f"served-{number}")["spec"]["nodeName"] for number in range(2)]
    assert sorted(nodes) == ["n1", "n2"]
    release.pod(0).call("sandbox_create", name="work", empty=True)
    release.pod(1).sh("work", "echo kept > file")
    cluster.kubectl("drain", nodes[0], "--pod-selector=app.kubernetes.io/instance=served",
                    "--delete-emptydir-data")
    cluster.kubectl("uncordon", nodes[0])
    for client in release.pod(1), release.pod(0), release.service():
        assert client.sh("work", "cat file")["stdout"] == "kept\n"


def test_a_sandbox_sees_none_of_the_pods_secrets_or_network(cluster, release):
    address = cluster.get("pod", "served-0")["status"]["podIP"]
    reach = f"curl -s --noproxy '*' -m 5 http://{address}:7375/healthz"
    look = f"env | grep -c AWS_; ls /run/forkpen/cluster /var/lib/forkpen/state; {reach}"
    in_pod = cluster.kubectl("exec", "served-0", "--", "forkpen-pod", "sh", "-c", look)
    assert "key" in in_pod and "forkpen.db" in in_pod and '"ok"' in in_pod
    assert release.pod(0).call("run", empty=True, argv=["sh", "-c", look])["stdout"] == "0\n"


def test_after_a_crash_a_call_names_the_last_snapshot(cluster, release):
    owner = release.pod(0)
    sandbox = owner.call("sandbox_create", name="doomed", empty=True)["id"]
    owner.sh("doomed", "echo saved > file")
    owner.call("sandbox_snapshot", sandbox="doomed", snapshot="last")
    # A server that is frozen cannot save anything before the pod is killed.
    cluster.kubectl("exec", "served-0", "--", "forkpen-pod", "sh", "-c",
                    'kill -STOP "$(cat "$FORKPEN_HOME/server.lock")"')
    cluster.kubectl("delete", "pod", "served-0", "--grace-period=1")
    for client in release.pod(0), release.pod(1):
        assert client.sh("doomed", "true", status=404)["message"].endswith(
            f"lost when served-0 crashed; its last snapshot is {sandbox}@last")
    client.call("sandbox_create", name="heir", **{"from": f"{sandbox}@last"})
    assert client.sh("heir", "cat file")["stdout"] == "saved\n"


def test_an_upgrade_keeps_the_key_and_the_sandboxes(cluster, release):
    client = release.service()
    client.call("sandbox_create", name="lasting", empty=True)
    client.sh("lasting", "echo kept > file")
    release.helm("upgrade", graceSeconds=15)
    cluster.kubectl("rollout", "status", "statefulset/served")
    assert release.service().sh("lasting", "cat file")["stdout"] == "kept\n"


def test_a_bucket_that_does_not_exist_is_named(cluster):
    def last_words():
        pods = cluster.get("pods", "-l", "app.kubernetes.io/instance=astray")["items"]
        return [state["terminated"].get("message", "")
                for pod in pods for status in pod["status"].get("containerStatuses", [])
                for state in (status["state"], status["lastState"]) if "terminated" in state]

    Release(cluster, "astray").helm("install", replicas=1, **{"s3.url": "s3://absent/x"})
    assert "absent, does not exist" in wait_for(last_words, 120)[0]
    cluster.run("helm", "uninstall", "astray")
