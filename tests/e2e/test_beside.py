"""A sandbox with a process alive in it, beside a user who keeps editing."""

import os

import pytest

from harness import processes_running, unique_seconds, wait_for
from trees import commit, listing

SAVE = "echo {0} > saved; mv saved {1}"


def keep_alive(pen, setup="true"):
    """Starts a job in a new sandbox `s`, and returns a test of whether it still runs."""
    seconds = unique_seconds()
    pen("create", "s")
    pen("exec", "s", "--detach", "--", "sh", "-ec", f"{setup}; exec sleep {seconds}")
    wait_for(lambda: processes_running("sleep", seconds))
    return lambda: bool(processes_running("sleep", seconds))


def look(pen, script):
    return pen.exec("s", script).stdout.split()


def test_a_save_a_new_file_and_a_branch_switch_are_seen(pen):
    commit(pen, "mkdir d; echo 1 | tee d/f > d/held")
    pen.host("git checkout -qb other; echo other | tee d/f d/held > d/extra; git add -A;"
             "git commit -qm other; git checkout -q main")
    alive = keep_alive(pen, "cd d; exec 3< held")
    assert look(pen, "touch -c d/f; rm -f d/new; git status -s; cat d/held; ls d") == [
        "1", "f", "held"]
    pen.host(f"{SAVE.format(2, 'd/held')}; echo 2 > d/new")
    assert look(pen, "cat d/held d/new") == ["2", "2"]
    pen.host("git checkout -qf other; rm d/new")
    assert look(pen, "cat d/held d/extra; ls d; git branch --show-current; git diff --cached") == (
        "other other extra f held other".split())
    assert pen("diff").stdout == "" and alive()


def test_a_folder_that_is_replaced_under_a_process_cannot_cost_an_edit(pen):
    pen.host("mkdir d; echo 1 > d/f")
    keep_alive(pen, "cd d")
    pen.host("rm -r d; mkdir d; echo yours > d/f")
    pen.exec("s", "true")
    pen.exec("s", "echo mine >> d/f", status=None)
    pen("apply", status=None)
    assert "yours" in pen.host("cat d/f")
    pen("sync", "s", "--theirs")
    assert look(pen, "cat d/f") == ["yours"]


@pytest.mark.parametrize("name", ["d/e/f", "d/only"])
@pytest.mark.parametrize("setup", ["cd d", "cd d; touch own"])
def test_a_folder_that_is_swapped_for_its_like_cannot_cost_an_edit(pen, setup, name):
    pen.host(f"mkdir -p d/e ../new/d/e; echo 1 > d/e/f; echo yours > ../new/{name}")
    keep_alive(pen, setup)
    pen.host("mv d ../old; mv ../new/d d")
    pen.exec("s", "true")
    pen.exec("s", f"echo mine >> {name}")
    pen("apply", status=None)
    assert "yours" in pen.host(f"cat {name}")


def test_a_folder_at_an_applied_path_cannot_cost_an_edit(pen):
    keep_alive(pen, "touch d")
    pen("apply")
    pen.host("rm d; mkdir d; echo yours > d/f")
    pen.exec("s", "true")
    pen.exec("s", "rm -r d; mkdir d; echo mine > d/f")
    pen("apply", status=None)
    assert pen.host("cat d/f") == "yours\n"


def test_a_save_among_too_many_to_list_cannot_be_overwritten(pen):
    deep = "/".join(["x" * 250] * 12)
    pen.host(f"mkdir -p {deep}; echo 1 | tee held > calm")
    keep_alive(pen, "exec 3< held")
    for number in range(800):  # their names fill the watch's list
        os.mknod(pen.project / deep / str(number))
    pen.host(SAVE.format("yours", "held"))
    pen.exec("s", "true")
    pen.exec("s", "echo mine | tee -a held >> calm")
    assert "held: changed on the host" in pen("apply", status=1).stderr
    pen("apply", "s", "--", "calm")
    assert pen.host("cat held calm") == "yours\n1\nmine\n"
    pen("sync", "s", "--theirs")
    assert look(pen, "cat held") == ["yours"]


def test_apply_again_and_again_beside_a_job(pen):
    pen.host("mkdir old; echo 0 | tee f > old/f")
    alive = keep_alive(pen, "mkfifo /tmp/say; (while read -r l < /tmp/say; do echo $l >> log; "
                            "mkdir -p d; echo $l > d/$l; echo > /tmp/say; done) & true")
    for turn in "123":
        pen.exec("s", f"echo {turn} > /tmp/say; cat /tmp/say; echo {turn} >> f; rm -rf old")
        assert f"d/{turn}" in pen("diff", "--name-status").stdout
        pen("apply")
        assert pen("diff").stdout == ""
    assert pen.host("cat f log; ls . d").split() == "0 1 2 3 1 2 3 .: d f log d: 1 2 3".split()
    assert alive()


def test_what_a_job_writes_between_calls_is_applied(pen):
    pen.host("echo 0 > f")
    keep_alive(pen, "echo 1 > f")
    assert pen("diff", "--name-status").stdout == "M\tf\n"
    pen("apply")
    assert pen.host("cat f") == "1\n"


@pytest.mark.parametrize("first", ["before", "beside"])
def test_an_applied_path_follows_the_host_again(pen, first):
    pen.host("echo 0 | tee f g > gone")
    script = "mkdir d; echo 1 | tee f g d/new > d/.env; rm gone"
    if first == "before":
        pen.sh(script, "--name", "s")
        pen("exec", "s", "--detach", "--", "sleep", "300")
    else:
        keep_alive(pen, script)
    pen("apply")
    pen.host(f"{SAVE.format(2, 'f')}; echo 2 | tee gone > d/new; rm g; echo SECRET > d/.env")
    assert look(pen, "cat f gone d/new; test -e g || echo none; grep -r SECRET . || true") == (
        "2 2 2 none".split())
    assert pen("diff").stdout == ""
    pen.exec("s", "echo 3 >> f")
    pen("apply")
    assert pen.host("cat f") == "2\n3\n"
    pen("stop", "s")
    pen.host("echo 4 | tee f g > gone")
    assert look(pen, "cat f g gone") == ["4"] * 3


def test_a_job_goes_on_through_a_sync_and_a_revert(pen):
    pen.host("seq 9 > f; printf '\\0' > bin")
    alive = keep_alive(pen, "sed -i s/1/one/ f; echo a >> bin")
    pen.exec("s", "true")
    pen.host("sed -i s/9/nine/ f; echo b >> bin")
    assert pen.call("sandbox_sync", sandbox="s", favour="theirs")["ended_processes"] is False
    assert look(pen, "head -1 f; tail -1 f; cat bin") == ["one", "nine", "\0b"]
    pen("apply")
    pen("apply", "--revert")
    assert look(pen, "head -1 f") == ["one"] and pen.host("head -1 f") == "1\n"
    assert pen("diff", "--name-status").stdout == "M\tf\n" and alive()


def test_a_sync_that_a_job_cannot_be_shown_ends_it_and_says_so(pen):
    pen.host("mkdir d; touch d/old")
    alive = keep_alive(pen, "rm -r d")
    pen.exec("s", "true")
    pen.host("touch d/new")
    assert "ended what was running in s" in pen("sync").stderr
    assert look(pen, "ls d") == ["new"] and not alive()


def test_the_shell_keeps_its_state_and_sees_the_host(pen):
    commit(pen, "mkdir d; seq 9 > d/f")
    pen("create", "s")
    pen("shell", "s", "-c", "v=7; cd d; sed -i s/1/one/ f")
    pen.host("sed -i s/9/nine/ d/f")
    pen("sync")
    assert pen("shell", "s", "-c", "echo $v; tail -1 f").stdout == "7\nnine\n"
    pen("apply")
    pen("shell", "s", "-c", "git status; ls")
    pen.host("git commit -qam both; rm -r d; mkdir d; echo fresh > d/g")
    assert pen("shell", "s", "-c", "echo $v; ls; git diff --cached").stdout == "7\ng\n"


def test_a_job_that_never_stops_writing_causes_no_conflict(pen):
    keep_alive(pen, "mkdir d; (while :; do date +%N | tee -a log > d/last; done) & true")
    for _ in range(5):
        wait_for(lambda: "log" in pen("diff", "--name-status").stdout)
        pen("apply", "s")
    pen("stop", "s")
    whole = pen.exec("s", "cat log").stdout
    pen("apply", "s")
    assert pen.host("cat log") == whole


def test_an_applied_folder_that_the_host_removes_stays_removed(pen):
    keep_alive(pen, "mkdir -p d/e mine; touch d/e/f")
    pen("apply", "s", "--", "d")
    pen.host("rm -r d")
    assert look(pen, "ls") == ["mine"]
    pen("apply", "s")
    assert pen.host("ls") == "mine\n"


def test_a_job_that_never_stops_writing_goes_on_through_a_sync(pen):
    pen.host("seq 9 > f")
    alive = keep_alive(pen, "sed -i s/1/one/ f; (while :; do echo >> log; done) & true")
    pen.exec("s", "true")
    pen.host("sed -i s/9/nine/ f")
    pen("sync")
    assert look(pen, "tail -1 f") == ["nine"] and alive()


def test_a_job_lives_through_a_sync_of_folders(pen):
    pen.host("mkdir -m 755 d")
    alive = keep_alive(pen, "chmod 750 d; touch d/f")
    assert look(pen, "stat -c %a d") == ["750"]
    pen.host("chmod 705 d")
    pen("sync")
    assert look(pen, "stat -c %a d; ls d") == ["700", "f"] and alive()


def test_a_job_lives_through_a_revert_of_a_new_folder(pen):
    alive = keep_alive(pen, "mkdir -m 750 d; echo 1 > d/f; ln -s f d/l")
    pen("apply")
    pen("apply", "--revert")
    assert look(pen, "stat -c %a d; cat d/l") == ["750", "1"] and alive()
    assert listing(pen.project) == {}
