"""Folders of the project can be renamed, which overlayfs alone refuses."""

import pytest

LISTING = "find . -printf '%p %y %m %l\\n' | sort; find . -type f -readable | sort | xargs cat"


@pytest.fixture
def tree(pen):
    pen.host("""mkdir -p src/deep/er src/locked other/x empty
        echo 1 > src/f; echo 2 > src/deep/er/g; echo 3 > src/locked/h; echo 4 > other/x/i
        ln -s f src/link; chmod 751 src/deep; chmod 555 src/locked""")
    return pen


@pytest.mark.parametrize("code", [
    "os.rename('src', 'lib')",
    "os.rename('src/', 'other/x/lib/')",
    "os.rename(os.path.abspath('src/deep'), 'empty')",
    "open('src/deep/new', 'w').close(); os.unlink('src/f'); os.rename('src', 'lib')",
    "os.rename('src', 'lib'); os.mkdir('src'); os.rename('other', 'src/other')",
    "os.rename('deep', 'd', src_dir_fd=os.open('src', 0), dst_dir_fd=os.open('other', 0))",
    "os.chdir('other'); os.rename('../src/locked', '../src/unlocked')",
    "assert ctypes.CDLL(None).renameat2(-100, b'src', -100, b'other', 2) == 0",
    "t = threading.Thread(target=os.rename, args=('src', 'lib')); t.start(); t.join()",
])
def test_the_result_equals_that_outside(tree, code):
    script = f'python3 -c "import ctypes, os, threading; {code}" && {LISTING}'
    assert tree.sh(script, "--rm").stdout == tree.host(script)


@pytest.mark.parametrize("old, new, error", [("src", "other", "ENOTEMPTY"),
                                             ("src", "src/deep/x", "EINVAL"),
                                             ("src", "other/x/i", "ENOTDIR"),
                                             ("none", "x", "ENOENT"),
                                             ("src", "/tmp/x", "EXDEV")])
def test_a_rename_that_must_fail_changes_nothing(tree, old, new, error):
    code = (f"import errno, os\ntry: os.rename('{old}', '{new}')\n"
            "except OSError as e: print(errno.errorcode[e.errno])")
    done = tree.sh(f'python3 -c "{code}"; {LISTING}')
    assert done.stdout == f"{error}\n" + tree.host(LISTING)
    assert tree("ls", "-q").stdout == ""


def test_a_new_folder_keeps_its_identity(pen):
    assert pen.sh("mkdir a; cd a; mv ../a ../b; touch f; /bin/pwd").stdout == f"{pen.project}/b\n"


def test_extended_attributes_move_with_a_folder(tree):
    tree.host("""python3 -c 'import os; os.setxattr("src/deep", "user.k", b"v")'""")
    code = 'import os; os.rename("src", "lib"); print(os.getxattr("lib/deep", "user.k"))'
    assert tree("run", "--rm", "--", "python3", "-c", code).stdout == "b'v'\n"


def test_a_timeout_never_leaves_a_folder_in_halves(pen):
    pen.host("mkdir big; cd big; seq 3000 | xargs touch")
    pen("run", "--name", "n", "--timeout", "30ms", "--", "perl", "-e",
        "rename 'big', 'moved'; sleep 30", status=124)
    listed = pen("exec", "n", "--timeout", "1m", "--", "sh", "-c", "ls -A | wc -l; ls * | wc -l")
    assert listed.stdout == "1\n3000\n"


@pytest.fixture
def big(pen):
    pen.host("mkdir -p big/a big/b; for d in big/a big/b; do (cd $d; seq 1500 | xargs touch); done")
    return pen


def assert_whole(pen, sandbox):
    count = "ls -A | wc -l; ls -A *; find . -type f | wc -l"
    assert pen.exec(sandbox, count, "--timeout", "1m").stdout == "1\na\nb\n3000\n"


def in_mid_rename(action):
    """A script that acts once init has begun to move the entries, which is after it copied them."""
    return f"""perl -e '$| = 1; my $mover = fork or rename("big", "moved"), exit;
        1 until -e "moved" or @begun = glob ".forkpen-*"; {action}'"""


@pytest.mark.parametrize("tool", ["exec", "shell"])
def test_the_step_of_a_killed_rename_holds_the_folder_whole(big, tool):
    script = in_mid_rename("kill 9, $mover; wait")
    big("create", "n")
    big(tool, "n", *(["-c"] if tool == "shell" else ["--", "sh", "-c"]), script)
    big("fork", "n@1", "copy")
    assert_whole(big, "copy")
    assert_whole(big, "n")


@pytest.mark.parametrize("stop", [["stop", "n"], ["server", "stop"]], ids=["sandbox", "server"])
def test_a_stop_leaves_no_folder_in_halves(big, stop):
    big("create", "n")
    script = in_mid_rename('print "begun\\n"; sleep 30')
    with big.start("exec", "n", "--", "sh", "-c", script) as command:
        assert command.stdout.readline() == "begun\n"
        big(*stop)
    assert_whole(big, "n")


def test_putting_a_folder_back_overwrites_nothing(pen):
    pen.host("mkdir big; cd big; seq 3000 | xargs touch")
    rewrite = """1 until -e "moved" or ($gone) = glob ".forkpen-*/*"; $gone =~ s,.*/,,;
        1 until open F, ">big/$gone" or open F, ">moved/new";
        print F "newer"; close F; kill 9, $mover"""
    pen("create", "n")
    pen.exec("n", in_mid_rename(rewrite))
    assert pen.exec("n", "find . -type f | xargs cat").stdout == "newer"
