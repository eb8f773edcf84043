"""`forkpen rollout --cluster`, with a scripted model that the pods reach at the cluster's hub."""

import contextlib
import json
import socket
import threading
import time

import pytest

from harness import wait_for
from kubernetes import CREDENTIALS, HUB, S3_ENDPOINT
from model_server import Model, Raw, call, turn_of, turns
from rollouts import records, results, rewards, write_tasks

KEY = "plain-words-for-a-key"
TOUCH = {"id": "t", "prompt": "Make a file named made.", "verify": "test -f made"}
MAKES_IT = turns(call("shell", command="touch made"))
OURS = "app.kubernetes.io/name=forkpen-rollout"
PATIENCE = 600


@pytest.fixture
def pen(pen, cluster):
    """Ready to submit. Whatever a test does, nothing of its runs may be left."""
    pen.env.update(CREDENTIALS, PATH=cluster.env["PATH"], KUBECONFIG=str(cluster.kubeconfig),
                   FORKPEN_POD_IMAGE=cluster.image, OPENAI_API_KEY=KEY)
    add_bucket(pen, "runs", "bucket", S3_ENDPOINT)
    yield pen
    left = cluster.kubectl("get", "jobs,pods", "-l", OURS, "-o", "name")
    cluster.kubectl("delete", "jobs", "-l", OURS)
    assert left == ""
    wait_for(lambda: not cluster.get("secrets", "-l", OURS)["items"], 60)
    assert stored(cluster) == []


def add_bucket(pen, name, bucket, endpoint):
    pen.call("provider_add", name=name, kind="s3",
             settings={"bucket": bucket, "endpoint": endpoint, "prefix": "runs"})


def stored(cluster):
    return cluster.s3.list_objects_v2(Bucket="bucket", Prefix="runs/").get("Contents", [])


def submission(tasks, *flags):
    return ["rollout", tasks, "--out", "out", "--cluster", "--storage", "runs", "--pod-cpus", "0.9",
            "--pod-memory", "1GiB", *flags]


def submit(pen, tasks, *flags, **options):
    return pen(*submission(tasks, *flags), timeout=PATIENCE, **options)


def collected(pen):
    file = pen.project / "out/trajectories.jsonl"
    return file.read_text().count("\n") if file.exists() else 0


@contextlib.contextmanager
def held_from(seed, script):
    """A model that answers no attempt with that seed or a later one until `gate` is set."""
    def answer(request):
        if request["seed"] >= seed:
            model.gate.wait(PATIENCE)
        return script(request)

    with Model(answer, address=HUB) as model:
        model.gate = threading.Event()
        model.handle_error = lambda *_: None  # pods hang up on it
        model.flags += ["--seed", "0"]
        yield model
        model.gate.set()


def test_2000_attempts_come_once_with_local_rewards_though_a_pod_is_deleted(pen, cluster):
    def doubles(request):
        number, seed = int(request["messages"][0]["content"]), request["seed"]
        if turn_of(request) == 0:
            begun.append((number, seed))
        if len(begun) > 1000:
            deleted.wait(PATIENCE)
        return turns(call("write_file", path="answer", content=str(number * (seed % 3))))(request)

    tasks = write_tasks(pen, *({"id": f"t{n}", "prompt": str(n), "score": "cat answer"}
                               for n in range(1, 21)))
    begun, deleted = [], threading.Event()
    with Model(doubles, remembers=False, address=HUB) as model:
        model.handle_error = lambda *_: None
        flags = [*model.flags, "-n", "100", "--seed", "0"]
        run = pen.start(*submission(tasks, *flags))
        wait_for(lambda: len(begun) > 1000 and collected(pen) > 900 or run.poll(), PATIENCE)
        finished = {(int(each["task"][1:]), each["attempt"] - 1) for each in map(
            json.loads, (pen.project / "out/trajectories.jsonl").read_text().split("\n")[:-1])}
        victim = cluster.get("pods", "-l", OURS)["items"][0]["metadata"]["name"]
        cluster.kubectl("delete", "pod", victim)
        before = len(begun)
        deleted.set()
        said, complaints = run.communicate(timeout=PATIENCE)
        assert run.returncode == 0, complaints
        assert len(begun) > 2000 and not finished & set(begun[before:])
        local = pen("rollout", tasks, "--out", "local", *flags, timeout=PATIENCE)
    assert rewards(pen) == rewards(pen, "local") == {
        f"t{n}.{seed + 1}": n * (seed % 3) for n in range(1, 21) for seed in range(100)}
    assert said == local.stdout
    here, there = ({file.name: file.name.endswith(".json") and json.loads(file.read_text())
                    for file in (pen.project / out).iterdir()} for out in ("local", "out"))
    assert here == there


def test_detach_attach_interrupt_and_rejoin_and_no_secret_is_in_the_job(pen, cluster):
    look = "touch made; echo $GIVEN; env; ls /run/forkpen/rollout /work/out; cat /work/tasks"
    tasks = write_tasks(pen, TOUCH)
    with held_from(2, turns(call("shell", command=look))) as model:
        flags = [*model.flags, "-n", "4", "--env", "GIVEN=for-the-sandbox"]
        name = submit(pen, tasks, *flags, "--detach").stdout.strip()
        job, secret = cluster.get("job", name), cluster.get("secret", name)
        assert (job["spec"]["completionMode"], job["spec"]["completions"]) == ("Indexed", 2)
        assert secret["metadata"]["ownerReferences"][0]["uid"] == job["metadata"]["uid"]
        public = json.dumps([job, cluster.get("pods")])
        public += (pen.project / "out/cluster.json").read_text()
        for other in ["-n", "5", "--cluster", "--storage", "runs"], ["-n", "4"]:
            assert "another run on a cluster" in pen(
                "rollout", tasks, "--out", "out", *model.flags, *other, status=1).stderr
        follower = pen.start("rollout", "attach", "out")
        wait_for(lambda: collected(pen) == 2, PATIENCE)
        follower.terminate()
        follower.communicate()
        pen("server", "stop")
        model.gate.set()
        assert json.loads(submit(pen, tasks, *flags, "--json").stdout)["made"] == 4
    assert len(model.requests) == 8 and model.requests[0]["login"] == f"Bearer {KEY}"
    assert list(rewards(pen).values()) == [1] * 4
    seen = results(records(pen)["t.1"])[0]
    assert seen["stderr"].count("No such file") == 3 and "GIVEN=" in seen["stdout"]
    for text in public, seen["stdout"]:
        assert KEY not in text and "test-secret" not in text and "OPENAI" not in text
    assert "for-the-sandbox" not in public


@pytest.mark.parametrize("attached", [False, True])
def test_cancelling_leaves_no_pod_or_job_and_the_run_resumes(pen, cluster, attached):
    tasks = write_tasks(pen, TOUCH)
    with held_from(2, MAKES_IT) as model:
        flags = [*model.flags, "-n", "5"]
        run = pen.start(*submission(tasks, *flags, *([] if attached else ["--detach"])))
        wait_for(lambda: sum(part["Size"] > 0 for part in stored(cluster)
                             if part["Key"].endswith(".jsonl")) == 2, PATIENCE)
        assert attached or run.wait(PATIENCE) == 0
        pen("rollout", "cancel", "out", timeout=PATIENCE)
        assert cluster.kubectl("get", "jobs,pods", "-l", OURS, "-o", "name") == ""
        complaints = run.communicate(timeout=PATIENCE)[1]
        assert ("stopped after 2 of 5 attempts: its Job was cancelled" in complaints) == attached
        assert rewards(pen) == {"t.1": 1, "t.2": 1}
        model.gate.set()
        model.requests.clear()
        again = submission(tasks) if attached else ["rollout", tasks, "--out", "out"]
        result = json.loads(pen(*again, *flags, "--json", timeout=PATIENCE).stdout)
    assert (result["resumed"], result["made"], len(records(pen))) == (2, 3, 5)
    assert {request["seed"] for request in model.requests} == {2, 3, 4}


def test_a_pod_whose_shard_another_has_written_to_records_nothing_more(pen, cluster):
    with held_from(0, MAKES_IT) as model:
        name = submit(pen, write_tasks(pen, TOUCH), *model.flags, "--detach").stdout.strip()
        cluster.s3.put_object(Bucket="bucket", Key=f"runs/rollouts/{name}/0-1.jsonl", Body=b"")
        model.gate.set()
        cluster.kubectl("wait", "--for", "condition=Complete", f"job/{name}", "--timeout=240s")
    assert cluster.get("job", name)["status"]["failed"] == 1 and len(model.requests) == 4
    pen("rollout", "attach", "out", timeout=PATIENCE)
    assert rewards(pen) == {"t.1": 1}


def test_a_project_a_skill_and_the_default_policy_travel_without_their_secrets(pen, cluster):
    pen.write("app/code.txt", "from the project\n")
    pen.write("app/.env", "TOKEN=of-the-project\n")
    pen.write("skill/SKILL.md", "---\nname: helper\ndescription: Helps.\n---\nBe of help.\n")
    pen.write("skill/.env", "TOKEN=of-the-skill\n")
    for folder in "app", "skill":
        pen.write(f"{folder}/answers.private", "42\n")
    (pen.state / "policy.yaml").write_text(
        'commands: {deny: ["rm *"]}\npaths: {hide: ["*.private"]}\n')
    script = turns([call("shell", command="cat code.txt; touch made"),
                    call("shell", command="rm made")])
    tasks = write_tasks(pen, TOUCH)
    with held_from(0, script) as model:
        submit(pen, tasks, *model.flags, "--project", "app", "--skill", "skill", "--detach")
        for name in "project", "skill":
            key, = (each["Key"] for each in stored(cluster) if each["Key"].endswith(name))
            cluster.s3.download_file("bucket", key, str(pen.project / "parcel"))
            listing = pen.host("tar --zstd -tf parcel")
            assert "code.txt" in listing or "SKILL.md" in listing
            assert ".env" not in listing and ".private" not in listing
        model.gate.set()
        pen("rollout", "attach", "out", timeout=PATIENCE)
    record = records(pen)["t.1"]
    shown, removed = results(record)
    assert (shown["stdout"], removed["error"]["code"]) == ("from the project\n", "denied")
    assert record["reward"] == 1 and "Be of help." in record["messages"][0]["content"]


def test_pods_build_harbor_tasks_and_get_an_image_layout_but_none_built_here(pen):
    pen.host("""
        umoci init --layout oci; umoci new --image oci:base
        mkdir -p root/bin; cp /bin/busybox root/bin
        for name in $(busybox --list | grep -vx busybox); do ln -s busybox root/bin/$name; done
        tar -C root -cf layer.tar bin; umoci raw add-layer --image oci:base layer.tar""")
    for name, dockerfile in ("built", "FROM scratch\nCOPY bin /bin\nRUN echo 1 > /mark\n"), (
            "other", "FROM scratch\nCOPY bin /bin\nRUN echo 0.5 > /mark\n"):
        pen.write(f"tasks/{name}/task.toml", 'version = "1.0"\n')
        pen.write(f"tasks/{name}/instruction.md", "Wait.\n")
        pen.write(f"tasks/{name}/environment/Dockerfile", dockerfile)
        pen.write(f"tasks/{name}/tests/test.sh",
                  "#!/bin/sh\n(cat /mark || echo 0.25) > /logs/verifier/reward.txt\n", 0o755)
        pen.host(f"cp -a root/bin tasks/{name}/environment")
    submit(pen, "tasks", "--agent", "idle")
    assert rewards(pen) == {"built.1": 1, "other.1": 0.5}
    again = pen("rollout", "tasks", "--agent", "idle", "--out", "out", "--json")
    assert json.loads(again.stdout)["resumed"] == 2
    pen.host("rm -r out")
    submit(pen, "tasks/built", "--agent", "idle", "--image", "./oci")
    assert rewards(pen) == {"built.1": 0.25}
    built = pen.call("image_build", context="tasks/built/environment")["digest"]
    assert "known only on this machine" in pen(
        "rollout", "tasks", "--out", "more", "--agent", "idle", "--cluster", "--storage", "runs",
        "--image", built, status=1).stderr


def fault(pen, *flags, within=60, **options):
    """The last line of a run that fails soon, and leaves its folder free."""
    began = time.monotonic()
    agent = [] if "--model" in flags else ["--agent", "idle"]
    said = submit(pen, write_tasks(pen, TOUCH), *agent, *flags, status=1, **options).stderr
    print(f"{time.monotonic() - began:.1f} s: {said}")
    assert time.monotonic() - began < within and not (pen.project / "out/cluster.json").exists()
    return said.splitlines()[-1]


def kubeconfig_with(pen, cluster, change):
    config = json.loads(cluster.kubectl("config", "view", "--minify", "--flatten", "-o", "json"))
    change(config["clusters"][0]["cluster"], config["users"][0]["user"])
    return {"KUBECONFIG": str(pen.write("kubeconfig", json.dumps(config)))}


@contextlib.contextmanager
def port_that(listens):
    with socket.socket() as silent:
        silent.bind((HUB, 0))
        if listens:
            silent.listen()
        yield f"{HUB}:{silent.getsockname()[1]}"


@pytest.mark.parametrize("listens", [False, True])
def test_a_cluster_or_a_bucket_that_does_not_answer_is_named(pen, cluster, listens):
    with port_that(listens) as address:
        env = kubeconfig_with(pen, cluster, lambda it, _: it.update(server=f"https://{address}"))
        assert f"cannot use the cluster at https://{address}" in fault(pen, env=env)
        add_bucket(pen, "far", "faraway", f"http://{address}")
        assert "cannot use the bucket faraway" in fault(pen, "--storage", "far")


def test_a_missing_kubeconfig_or_context_is_named(pen):
    assert "no cluster is chosen" in fault(pen, env={"KUBECONFIG": ""})
    assert "elsewhere" in fault(pen, "--context", "elsewhere")


def test_a_bucket_that_is_absent_or_refuses_is_named(pen):
    add_bucket(pen, "wrong", "absent", S3_ENDPOINT)
    assert "absent, does not exist" in fault(pen, "--storage", "wrong")
    assert "refused the credentials" in fault(pen, env={"AWS_SECRET_ACCESS_KEY": "mistyped"})


def test_a_bucket_that_only_the_pods_cannot_reach_is_named(pen, cluster):
    rule = ["INPUT", "-d", HUB, "-p", "tcp", "--dport", "8333", "!", "-i", "lo", "-j", "REJECT"]
    cluster.run("iptables-legacy", "-I", *rule)
    try:
        said = fault(pen)
    finally:
        cluster.run("iptables-legacy", "-D", *rule)
    assert "the pod forkpen-" in said and "cannot use the bucket bucket" in said


def test_missing_permissions_are_named_and_the_documented_ones_are_enough(pen, cluster):
    def grant(name, verbs, resources):
        cluster.kubectl("create", "role", name, f"--verb={verbs}", f"--resource={resources}")
        cluster.kubectl("create", "rolebinding", name, f"--role={name}", "--user=researcher")

    env = kubeconfig_with(pen, cluster, lambda _, user: user.update({"as": "researcher"}))
    grant("jobs", "create,get,delete", "jobs")
    assert "lack the permission to create secrets, list pods, list events;" in fault(pen, env=env)
    grant("secrets", "create", "secrets")
    grant("lists", "list", "pods,events")
    submit(pen, "tasks.jsonl", "--agent", "idle", env=env)
    assert rewards(pen) == {"t.1": 0}


def test_an_image_that_cannot_be_pulled_is_named(pen):
    with port_that(listens=False) as address:
        image = f"{address}/forkpen:1"
        assert f"the image {image} cannot be pulled" in fault(pen, "--pod-image", image, within=95)


def test_a_namespace_that_forbids_the_pods_is_named(pen, cluster):
    cluster.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {
        "name": "strict", "labels": {"pod-security.kubernetes.io/enforce": "baseline"}}})
    cluster.kubectl("wait", "-n", "strict", "--for", "create", "serviceaccount/default")
    assert "violates PodSecurity" in fault(pen, "--namespace", "strict")
    assert cluster.get("jobs", "-n", "strict")["items"] == []


def test_a_model_that_refuses_the_key_or_that_pods_cannot_reach_stops_the_run(pen):
    with Model(lambda _: Raw(401, {"error": {"message": "wrong key"}}), address=HUB) as model:
        assert "wrong key" in fault(pen, *model.flags, "-n", "100")
    with Model(MAKES_IT) as model:
        assert "the model is on this machine's loopback" in fault(pen, *model.flags)
