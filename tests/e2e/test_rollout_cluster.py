"""What `rollout --cluster` says without a cluster. tests/cluster/test_rollouts.py has one."""

import pytest

from network import Site
from rollouts import write_tasks

CLUSTER = ["--cluster", "--pod-image", "forkpen:1"]


def refusal(pen, *flags, **options):
    tasks = write_tasks(pen, {"prompt": "Wait."})
    return pen("rollout", tasks, "--agent", "idle", "--out", "out", *flags, status=1,
               **options).stderr


@pytest.mark.parametrize("flags, words", [
    (["--cluster"], "with --pod-image"),
    (["--detach"], "needs --cluster"),
    ([*CLUSTER, "--pods", "0"], "--pods must be from 1 to 1024"),
    ([*CLUSTER, "--keep"], "'keep' works only on this machine"),
    ([*CLUSTER, "--shard", "1/2"], "'shard' works only on this machine"),
    ([*CLUSTER, "--ro", "/usr"], "'ro' works only on this machine"),
])
def test_what_cannot_work_is_refused_before_anything_is_written(pen, flags, words):
    assert words in refusal(pen, *flags)
    assert not (pen.project / "out").exists()


def test_a_missing_kubectl_is_named_and_a_finished_run_needs_none(pen):
    bare = {"PATH": str(pen.home)}
    assert "kubectl is not on PATH" in refusal(pen, *CLUSTER, env=bare)
    command = ["rollout", "tasks.jsonl", "--agent", "idle", "--out", "out"]
    assert pen(*command).stdout == pen(*command, *CLUSTER, env=bare).stdout


# Its pod waits for $REASON at two looks, and then the Job fails.
KUBECTL = """#!/bin/sh
case "$*" in
*config*) echo '{"clusters": [{"cluster": {"server": "https://x"}}]}' ;;
*allowed*) echo true,true,true,true,true,true, ;;
*delete*) touch ~/gone ;;
*"get jobs"*) echo >> ~/looks
    if [ -e ~/gone ]; then :
    elif [ "$(wc -l < ~/looks)" -le 2 ]; then echo '{"status": {"active": 1}}'
    else echo '{"status": {"conditions": [{"type": "Failed", "status": "True"}]}}'
    fi ;;
*Pending*) printf '{"items": [{"status": {"containerStatuses": [{"state": {"waiting":
    {"reason": "%s"}}}]}}]}' "$REASON" ;;
esac
"""


class ForgetfulS3(Site):
    def do_GET(self):
        self.read_body()
        self.answer(b"", 200 if self.command == "PUT" or "list-type" in self.path else 404)

    do_PUT = do_GET


@pytest.mark.needs("ip")
@pytest.mark.parametrize("reason, end", [("ErrImagePull", "its Job failed"),
                                         ("RegistryUnavailable", "its Job failed"),
                                         ("InvalidImageName", "cannot be pulled")])
def test_a_pull_that_may_succeed_later_is_reported_and_waited_for(net, reason, end):
    (net.home / "kubectl").write_text(KUBECTL)
    (net.home / "kubectl").chmod(0o755)
    net("provider", "add", "runs", "s3", "bucket=bucket", "access_key=key", "secret_key=-",
        f"endpoint=http://example.org:{net.serve(ForgetfulS3).port}", "--default", input="secret")
    said = refusal(net, *CLUSTER, env={"PATH": f"{net.home}:{net.env['PATH']}", "REASON": reason})
    assert f"cannot be pulled ({reason})" in said and end in said.splitlines()[-1]


@pytest.mark.parametrize("command", ["attach", "cancel"])
def test_a_folder_must_name_a_job_of_forkpens(pen, command):
    assert "has no run on a cluster" in pen("rollout", command, "out", status=1).stderr
    pen.write("out/cluster.json", '{"format": 1, "server": "https://x", "job": "--all"}')
    assert "is damaged" in pen("rollout", command, "out", status=1).stderr
