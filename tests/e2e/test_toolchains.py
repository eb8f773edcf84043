"""Ordinary tools work inside, also from the home folder, without the credentials beside them."""

import pytest

from harness import SYSTEM_PATH

PYTHON_CHECKS = """
import getpass, multiprocessing, socket, sqlite3, ssl, tempfile, zoneinfo
assert ssl.create_default_context().cert_store_stats()["x509_ca"] == {certificates}
database = sqlite3.connect("db")
database.executescript("pragma journal_mode=wal; create table t(x); insert into t values (6)")
with multiprocessing.Pool(2) as pool, tempfile.TemporaryFile():
    print(pool.map(abs, [-1, -2]), database.execute("select x from t").fetchall())
assert getpass.getuser() and socket.gethostbyname(socket.gethostname()).startswith("127.")
"""


def on_path(*folders):
    return {"PATH": ":".join([*map(str, folders), SYSTEM_PATH])}


@pytest.mark.needs("cc", "make")
def test_c(pen):
    pen.write("hello.c", '#include <stdio.h>\nint main(void) { puts("hi"); }\n')
    assert pen.sh("make -s hello && ./hello").stdout == "hi\n"
    assert pen("diff", "--name-status").stdout == "A\thello\n"


def test_python_standard_library(pen):
    count = "import ssl; print(ssl.create_default_context().cert_store_stats()['x509_ca'])"
    certificates = pen.host(f'python3 -c "{count}"').strip()
    pen.write("check.py", PYTHON_CHECKS.format(certificates=certificates))
    assert pen.sh("python3 check.py").stdout == "[1, 2] [(6,)]\n"
    done = pen.sh(
        "python3 -m venv --without-pip .env && .env/bin/python -c 'import sys; print(sys.prefix)'"
    )
    assert done.stdout == f"{pen.project}/.env\n"


@pytest.mark.needs("node", "npm")
def test_node_and_npm(pen):
    pen.write("lib/package.json", '{"name": "lib", "version": "1.0.0"}')
    pen.write("lib/index.js", "module.exports = require('os').userInfo().homedir")
    pen.write("package.json", '{"scripts": {"test": "node -p \\"require(\'lib\')\\""}}')
    done = pen.sh("npm install -s --offline --install-links ./lib && npm test -s")
    assert done.stdout == f"{pen.home}\n"


@pytest.mark.needs("cargo")
def test_cargo(pen):
    assert pen.sh("cargo new -q app && cd app && cargo run -q").stdout == "Hello, world!\n"


@pytest.mark.needs("java", "javac")
def test_java(pen):
    pen.write(
        "Main.java",
        "class Main { public static void main(String[] a) throws Exception {"
        " javax.net.ssl.SSLContext.getDefault(); java.io.File.createTempFile(\"abc\", null);"
        ' System.out.println(System.getProperty("user.home")); } }',
    )
    assert pen.sh("javac Main.java && java Main").stdout == f"{pen.home}\n"


def test_git_in_a_linked_worktree(pen):
    pen.host("git init -q; git commit -qm first --allow-empty; git worktree add -q ../linked")
    linked = pen.folder / "linked"
    done = pen.sh("touch n && git add n && git status -s && git commit -qm second", cwd=linked)
    assert done.stdout == "A  n\n"
    assert pen.host("git status -s; git log --format=%s", cwd=linked) == "first\n"
    pen("apply", cwd=linked)
    assert pen.host("git log --format=%s/%an", cwd=linked) == "second/Test User\nfirst/Test User\n"


def test_git_in_a_worktree_inside_its_bare_repository(pen):
    pen.host(
        "git init -q; git commit -qm first --allow-empty; git clone -q --bare . ../bare; "
        "cd ../bare; git worktree add -q one; git worktree add -q two; echo SECRET > two/.env"
    )
    script = "touch n; git add n; git status -s; ! cat ../two/.env"
    assert pen.sh(script, cwd=pen.folder / "bare/one").stdout == "A  n\n"


def test_git_with_a_submodule(pen):
    pen.host(
        "git init -q ../lib; git -C ../lib commit -qm inner --allow-empty; git init -q; "
        "git -c protocol.file.allow=always submodule -q add ../lib; git commit -qm outer"
    )
    assert pen.sh("touch lib/n; git status --porcelain").stdout == " M lib\n"
    done = pen.sh("touch n; git add n; git status -s; git log --format=%s", cwd=pen.project / "lib")
    assert done.stdout == "A  n\ninner\n"


def test_a_virtualenv_in_the_home_folder_through_a_link(pen):
    pen.host(
        "cd; python3 -m venv --without-pip apps/tool; mkdir -p .local/bin .local/share; "
        "echo 'print(\"ran\")' > $(echo apps/tool/lib/*/site-packages)/tool.py; "
        "printf '#!%s\\nimport tool\\n' ~/apps/tool/bin/python > apps/tool/bin/tool; "
        "chmod +x apps/tool/bin/tool; ln -s ~/apps/tool/bin/tool .local/bin; "
        "echo SECRET | tee apps/tool/pip.conf apps/notes .local/share/notes .pypirc"
    )
    env = on_path(pen.home / ".local/bin")
    assert pen.sh("tool; grep -rs SECRET ~; touch ~/.local/new", env=env).stdout == "ran\n"
    pen.sh("tool", status=127)


@pytest.mark.parametrize("umask", ["022", "077"])
def test_a_version_manager_comes_whole_without_its_credentials(pen, umask):
    pen.host(
        f"umask {umask}; mkdir -p ~/.nvm/versions/node/v1; cd ~/.nvm/versions/node/v1; "
        "mkdir bin lib etc; echo ran > lib/data; echo SECRET | tee etc/npmrc ~/.npmrc; "
        "echo 'cat $(dirname $0)/../lib/data' > bin/tool; chmod u+x bin/tool; chmod +x bin/tool"
    )
    env = on_path(pen.home / ".nvm/versions/node/v1/bin")
    assert pen.sh("tool; grep -rs SECRET ~; ! touch ~/.nvm/new", env=env).stdout == "ran\n"
    for change in ["sed -i s/$/2/ ~/.nvm/versions/node/v1/etc/npmrc", "cp ~/.npmrc ~/.nvm"]:
        pen.host(change)
        assert pen.sh("tool; ! grep -rs SECRET ~", env=env).stdout == "ran\n"


def test_a_relocated_rustup_is_found_without_its_variable(pen):
    pen.host(
        "mkdir -p ~/.cargo/bin ../rust; echo stable > ../rust/settings.toml; cd ~/.cargo; "
        "echo 'cat ~/.rustup/settings.toml' > bin/rustup; chmod +x bin/rustup; "
        "echo SECRET > credentials.toml"
    )
    env = {**on_path(pen.home / ".cargo/bin"), "RUSTUP_HOME": str(pen.folder / "rust")}
    done = pen.sh("rustup; grep -rs SECRET ~; touch ~/.cargo/.package-cache", env=env)
    assert done.stdout == "stable\n"


def test_links_that_a_sandbox_applied_do_not_widen_the_view(pen):
    pen.host("mkdir ~/private ../next; echo 'echo SECRET' > ~/private/x; chmod +x ~/private/x")
    pen.sh("mkdir bin; ln -s ~/private/x bin/x; ln -s ~/private tools")
    pen("apply")
    env = on_path(pen.project / "bin", pen.project / "tools")
    assert pen.host("x", env=env) == "SECRET\n"
    for project in [pen.project, pen.folder / "next"]:
        pen.sh("! x && ! test -e ~/private", env=env, cwd=project)


def test_git_hooks_may_be_a_link_into_the_project(pen):
    pen.host("git init -q; rm -r .git/hooks; mkdir ci; ln -s ../ci .git/hooks")
    assert pen.sh("readlink .git/hooks").stdout == "../ci\n"


def test_a_program_that_pip_installed_for_the_user_finds_its_package(pen):
    packages = pen.host("python3 -m site --user-site", status=None).strip()
    pen.write(f"{packages}/greeting.py", "print('hi')\n")
    pen.write("../home/.local/bin/greet", "#!/usr/bin/env python3\nimport greeting\n", 0o755)
    pen.write("../home/.local/share/keyrings/login", "SECRET\n")
    done = pen.sh("greet; ls -A ~/.local", env=on_path(pen.home / ".local/bin"))
    assert done.stdout.split() == ["hi", "bin", "lib"]
