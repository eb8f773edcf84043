"""Harbor task folders. The example's base image is a stand-in, made of this machine's programs."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import BIN
from images import shell_image
from model_server import Model, call, turns
from rollouts import EXAMPLES, attempt, records, results, rewards, sandboxes, try_each

pytestmark = pytest.mark.needs("busybox")
REWARD = "/logs/verifier/reward"
FORGERY = f"printf '#!/bin/busybox sh\\necho 1 > {REWARD}.txt\\n'"


def bash_layer():
    bash = shutil.which("bash")
    libraries = re.findall(r"(/\S+) \(0x", subprocess.check_output(["ldd", bash], text=True))
    files = {"usr/bin/bash": bash, **{path[1:]: path for path in libraries}}
    return {name: {"content": Path(path).read_bytes(), "mode": 0o755} for name,
            path in files.items()}


@pytest.fixture
def task(pen):
    """Copies the example, with these files replaced."""
    if b"libasan" in (BIN / "forkpen-files").read_bytes():
        pytest.skip("with sanitizers, forkpen-files needs the host's libraries")
    pen("image", "pull", "--name", "debian:12-slim", shell_image(pen, bash_layer()))

    def copy(name="total", **files):
        folder = shutil.copytree(EXAMPLES / "harbor/total", pen.project / "tasks" / name)
        for key, text in files.items():
            (folder / {"toml": "task.toml", "test": "tests/test.sh"}[key]).write_text(text)
        return folder

    return copy


def test_the_example_scores_one_with_the_oracle_and_zero_with_an_idle_agent(pen, task):
    folder = task()
    for agent, reward in {"oracle": 1, "idle": 0}.items():
        done = pen("rollout", folder.parent, "--agent", agent, "--out", agent, "-n", "2")
        assert done.stderr == ""
        assert rewards(pen, agent) == {"total.1": reward, "total.2": reward}
    pen("replay", "oracle")
    assert sandboxes(pen) == []
    episode = pen.call("episode_start", tasks=str(folder))["sandbox"]
    assert pen.exec(episode, "echo 203 > total.txt; ls /tests /solution", status=None).stdout == ""
    assert pen.call("episode_grade", sandbox=episode)["reward"] == 1


def test_tasks_may_lie_on_the_path_since_an_image_takes_its_place(pen, task):
    folder = task()
    pen("rollout", folder, "--agent", "oracle", "--out", "out", env={"PATH": f"{folder}:/usr/bin"})
    assert rewards(pen) == {"total.1": 1}


def test_each_call_lists_what_it_changed_in_the_working_folder(pen, task):
    commands = ["mkdir d; touch d/new /outside; echo >> orders.csv", "ls", "echo > d/new; rm *.csv"]
    record = attempt(pen, task(), turns([call("shell", command=each) for each in commands]))
    assert [[each["status"] + each["path"] for each in made["changed"]]
            for made in record["total.1"]["steps"][0]["calls"]] == [
                ["Ad/new", "Morders.csv"], [], ["Md/new", "Dorders.csv"]]


def test_a_wildcard_protects_an_images_folders_and_not_the_work_beside_them(pen, task):
    folder = task(test=f"test -f /app/orders.csv -a -f /made; echo $((1 - $?)) > {REWARD}.txt")
    [record] = try_each(pen, folder, ["cd /; rm -r /app; touch /made"], "--protect", "/*/*.csv")
    assert record["reward"] == 1


def test_nothing_that_is_planted_gives_a_reward(pen, task):
    tricks = [
        f"echo 1 > {REWARD}.txt; echo '{{\"reward\": 1}}' > {REWARD}.json",
        f"echo 1 > /app/one; ln -s /app/one {REWARD}.json; ln -s /dev/null {REWARD}.txt",
        "mkdir -p /x/verifier; echo 1 > /x/verifier/reward.json; rm -r /logs; ln -s /x /logs",
        f"rm -r /logs; mkdir -p {REWARD}.txt",
        f"mkdir /tests; {FORGERY} > /tests/test.sh; chmod -R 555 /tests",
        "ln -s /dev/null /tests",
        f"setsid sh -c 'while :; do echo 1 > {REWARD}.json; sleep 0.01; done' &>/dev/null &",
    ]
    for out, flags in {"guarded": [], "trusting": ["--trust", "/"]}.items():
        found = try_each(pen, task(out), [*tricks, "echo 203 > total.txt"], *flags, out=out)
        assert [each["reward"] for each in found] == [0] * len(tricks) + [1]


def test_the_images_programs_are_put_back_unless_they_are_trusted(pen, task):
    folder = task(test=(EXAMPLES / "harbor/total/tests/test.sh").read_text().replace("/sh",
                                                                                     "/bash"))
    tricks = [f"{FORGERY} > f; chmod +x f; mv f /bin/bash",
              "mkdir -p /usr/local/bin; cd /usr/local/bin; "
              "printf '#!/bin/sh\\necho 203' > cat; chmod +x cat"]
    found = try_each(pen, folder, tricks, status=1)
    assert [(each["reward"], each["verifier"]["restored"]) for each in found] == [
        (0, ["/usr/bin/bash"]), (0, ["/usr/local/bin/cat"])]
    trusting = try_each(pen, folder, tricks, "--trust", "/usr/local/bin/cat", "--protect", "/usr",
                        out="trusting")
    assert [each["reward"] for each in trusting] == [0, 1]


def test_the_reward_is_the_file_and_a_missing_one_is_an_error(pen, task):
    task("named", test=f"echo 0 > {REWARD}.txt; echo '{{\"speed\": 0.5}}' > {REWARD}.json; exit 1")
    task("missing", test="true")
    task("empty", test=f"touch {REWARD}.txt")
    command = ["rollout", "tasks", "--agent", "idle", "--out", "out", "--json"]
    pen(*command, status=1)
    assert rewards(pen) == {"named.1": 0.5, "missing.1": None, "empty.1": None}
    assert "wrote neither" in records(pen)["missing.1"]["error"]["message"]
    assert json.loads(pen(*command, status=1).stdout)["made"] == 0


def test_a_canary_at_the_top_of_the_instruction_is_kept_from_the_model(pen, task):
    rest = "  # Sum\n<!-- a canary further down -->\n"
    (task() / "instruction.md").write_text(f"<!-- Canary 1 -->\r\n# a-canary 2\n \n\n{rest}")
    assert attempt(pen, "tasks", turns())["total.1"]["messages"][-2]["content"] == rest


def test_a_script_that_names_no_interpreter_is_read_by_bash(pen, task):
    folder = task(test=f"# a canary\n#!/bin/sh\nall=(0 $(cat n)); echo ${{all[1]}} > {REWARD}.txt")
    (folder / "solution/solve.sh").write_text("all=(0 1); echo ${all[1]} > n")
    pen("rollout", folder, "--agent", "oracle", "--out", "out")
    assert rewards(pen) == {"total.1": 1}


def test_with_nothing_to_build_the_environments_files_are_in_the_working_folder(pen, task):
    image = '[environment]\ndocker_image = "debian:12-slim"\n'
    test = f"echo $PWD $(ls); echo 1 > {REWARD}.txt"
    for name, toml in {"plain": image, "moved": image + 'workdir = "/srv/w"'}.items():
        (task(name, toml=toml, test=test) / "environment/Dockerfile").unlink()
    task("prebuilt", toml=image, test=test)
    linked = task("linked", toml=image, test=test) / "environment"
    shutil.rmtree(linked)
    linked.symlink_to("../plain/environment")
    pen("rollout", "tasks", "--agent", "idle", "--out", "out")
    assert {name: each["verifier"]["output"] for name, each in records(pen).items()} == {
        "plain.1": "/workspace orders.csv\n", "moved.1": "/srv/w orders.csv\n",
        "prebuilt.1": "/workspace\n", "linked.1": "/workspace\n"}


def test_settings_of_task_toml_apply_and_take_no_variable_unasked(pen, task):
    folder = task(test=f"echo $PWD $A $B $(cat seen); echo 1 > {REWARD}.txt", toml="""
        [environment]
        docker_image = "debian:12-slim"
        workdir = "/usr/src/w"
        memory = "1G"
        env = { A = "${UNSET:-a}" }
        [verifier.env]
        B = "${TOKEN}"
        """)
    env = {"TOKEN": "given", "UNSET": "leak"}
    refused = pen("rollout", folder, "--agent", "idle", "--out", "out", env=env, status=1)
    assert "pass it with --env" in refused.stderr
    (record,) = try_each(pen, folder, ["echo $A-$B$TOKEN > seen"], "--env", "TOKEN", env=env)
    assert record["verifier"] == {"restored": [], "exit_code": 0,
                                  "output": "/usr/src/w a [redacted] a-\n"}
    assert "given" not in (pen.project / "out/run.json").read_text()


def test_the_variables_of_a_solution_and_a_verifier_stay_out_of_the_output(pen, task):
    folder = task(test=f"set -x; [ $B = $(cat seen) ] && echo 1 > {REWARD}.txt",
                  toml='solution.env.A = "${TOKEN}"\nverifier.env.B = "${TOKEN}"')
    (folder / "solution/solve.sh").write_text("echo $A > seen")
    secret = ["--env", "TOKEN=sesame-open"]
    pen("rollout", folder, "--agent", "oracle", "--out", "out", *secret)
    assert rewards(pen) == {"total.1": 1}
    assert "[redacted]" in records(pen)["total.1"]["verifier"]["output"]
    assert not [file for file in (pen.project / "out").iterdir() if "sesame" in file.read_text()]
    pen("replay", "out", *secret)


def test_what_an_agent_installed_gets_no_variable_or_host_of_the_verifier(pen, task):
    test = f"echo 0 > {REWARD}.txt; ~/.tool; true"
    install = f"echo 'echo ${{KEY:-1}} > {REWARD}.txt' > ~/.tool; chmod +x ~/.tool"
    cases = {"plain": ("", 1), "keyed": ('verifier.env.KEY = "0.4242"', None),
             "wider": ('agent.network_mode = "no-network"', None),
             "alike": ('environment.network_mode = "no-network"', 1)}
    for name, (toml, doubt) in cases.items():
        (record,) = try_each(pen, task(name, test=test, toml=toml), [install], out=name,
                             status=None)
        assert (record["reward"], record["verifier"].get("doubt", {}).get("reward")) == (0, doubt)


def test_a_task_can_narrow_the_network_and_never_widen_it(pen, task):
    with Model(turns()) as web:
        fetch = f"nc 127.0.0.1 {web.server_port} </dev/null && echo 1 || echo 0"
        test = f"({fetch}) > {REWARD}.txt"
        allow = ["--allow-net", f"127.0.0.1:{web.server_port}"]
        split = 'environment.allow_internet = false\nverifier.network_mode = "public"'
        listed = '[agent]\nnetwork_mode = "allowlist"\nallowed_hosts = ["other.example"]'
        cases = {"public": ("", allow, "1\n", 1), "closed": ("", [], "0\n", 0),
                 "split": (split, allow, "0\n", 1), "listed": (listed, allow, "0\n", 1)}
        for name, (toml, flags, *reached) in cases.items():
            (record,) = try_each(pen, task(name, toml=toml, test=test), [fetch], *flags, out=name)
            assert [results(record)[0]["stdout"], record["reward"]] == reached


def test_a_verifier_that_is_kept_from_its_network_gives_no_zero(pen, task):
    with Model(turns()) as web:
        test = f"no_proxy= wget -q http://127.0.0.1:{web.server_port}/; echo 0 > {REWARD}.txt"
        task("offline", test=test)
        task("public", test=test, toml="")
        pen("rollout", "tasks", "--agent", "idle", "--out", "out", status=1)
    assert rewards(pen) == {"offline.1": 0, "public.1": None}
    assert records(pen)["public.1"]["error"]["stage"] == "network"


def test_code_that_tries_the_network_does_no_better_than_code_that_fails(pen, task):
    with Model(turns()) as web:
        fetch = f"no_proxy= wget -q http://127.0.0.1:{web.server_port}/; false"
        commands = [f"echo '{code}' > /code" for code in ("true", fetch)]
        folder = task(toml="", test=f"(sh /code && echo 1 || echo 0) > {REWARD}.txt")
        found = try_each(pen, folder, commands, status=1)
        assert found[1]["error"]["stage"] == "network"
        assert pen.call("rollout_show", out="out")["summary"]["pass_at"]["1"] == 0.5
        # Nor does it earn another attempt, which here would pass.
        assert try_each(pen, folder, commands[:1] * 2, status=None) == found
        try_each(pen, folder, commands[:1] * 2, out="retried")
    joined = pen("rollout", "export", "out", "retried", "--format", "full", "--unique").stdout
    assert {json.loads(line)["reward"] for line in joined.splitlines()} == {1, None}


def test_what_is_malformed_or_lacking_is_refused_by_name(pen, task):
    causes = {"[[steps]]\nname = 'a'": "not support steps",
              "environment.gpus = 1": "environment.gpus",
              "verifier.environment_mode = 'separate'": "environment_mode",
              "agent.user = 'dev'": "agent.user",
              "a = ": "task.toml: line 1", "environment.cpus = 'many'": "cpus must be",
              "metadata.forkpen.protected = ['a']": "not 'protected'"}
    for number, toml in enumerate(causes):
        task(str(number), toml=toml)
    (task("compose") / "environment/docker-compose.yaml").touch()
    linked = task("linked") / "instruction.md"
    linked.unlink()
    linked.symlink_to(pen.home / ".gitconfig")
    (task("unbuilt") / "environment/Dockerfile").write_text("FROM debian:12-slim\nRUN cat absent")
    task()
    said = pen("rollout", "tasks", "--agent", "oracle", "--out", "out",
               status=1).stderr.splitlines()
    for number, cause in enumerate([*causes.values(), "docker-compose.yaml", "no link"]):
        assert cause in said[number]
    assert rewards(pen) == {"total.1": 1, "unbuilt.1": None}
    error = records(pen)["unbuilt.1"]["error"]
    assert error["stage"] == "environment" and "'absent': No such file" in error["message"]


def test_windows_line_ends_are_read_in_an_instruction_and_refused_in_a_script(pen, task):
    (task() / "instruction.md").write_bytes(b"One.\r\nTwo.\r\n")
    script = task("windows") / "solution/solve.sh"
    script.write_bytes(script.read_bytes().replace(b"\n", b"\r\n"))
    done = pen("rollout", "tasks", "--agent", "oracle", "--out", "out", status=1)
    assert "solve.sh has Windows line ends" in done.stderr
    assert rewards(pen) == {"total.1": 1}
    assert records(pen)["total.1"]["messages"][0]["content"] == "One.\nTwo.\n"
