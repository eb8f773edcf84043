"""Makes and compares the folders that diffs and applies are checked against."""

import os
import stat
import subprocess


def listing(root, folders=True):
    """Each path outside `.git`, with its mode and its content or target."""
    found = {}
    for folder, inner, files in os.walk(root):
        inner[:] = [name for name in inner if name != ".git"]
        for path in (os.path.join(folder, name) for name in inner + files):
            mode = os.lstat(path).st_mode
            if stat.S_ISLNK(mode):
                content = os.readlink(path)
            elif stat.S_ISREG(mode):
                with open(path, "rb") as file:
                    content = file.read()
            elif folders:
                content = None
            else:
                continue
            found[os.path.relpath(path, root)] = (oct(mode), content)
    return found


def copy_of(pen, name):
    pen.host(f"cp -a . ../{name}")
    return pen.folder / name


def commit(pen, script):
    """Makes the project a repository, with one commit of what the script leaves."""
    pen.host(f"git init -q\n{script}\ngit add -A; git commit -qm first")


def run_while_host_does(pen, script, host_script):
    with pen.start("run", "--", "sh", "-ec", f"{script}\necho ready; cat",
                   stdin=subprocess.PIPE) as command:
        assert command.stdout.readline() == "ready\n"
        pen.host(host_script)
    assert command.returncode == 0


def random_script(chance, operations):
    def path():
        return "/".join(chance.choices("abc", k=chance.randint(1, 3)))

    kinds = [
        "mkdir -p $(dirname $x) && echo $n > $x", "test -f $x && echo $n >> $x", "rm -rf $x",
        "rm -rf $x; mkdir -p $x", "test -e $y || mv -T $x $y", "rm -rf $x; ln -s /none/$n $x",
        "test -f $x && chmod +x $x", "touch -c $x", "test -e $y || cp -r $x $y",
        "rm -rf $x; mkdir -p $(dirname $x) && printf '\\0'$n > $x",
    ]
    lines = (f"(x={path()} y={path()} n={chance.randint(0, 2)}; {chance.choice(kinds)}) || true"
             for _ in range(operations))
    return "exec 2> /dev/null\n" + "\n".join(lines)
