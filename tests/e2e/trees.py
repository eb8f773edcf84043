"""Makes and compares the folders that diffs and applies are checked against."""

import os
import stat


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
