"""A skill's packages are installed with the image's own Python, which is a copy of this one."""

import io
import re
import subprocess
import sys
import sysconfig
import tarfile
from pathlib import Path

import pip

from images import shell_image
from package_index import Index


def python_layer():
    program, library = Path(sys.executable).resolve(), Path(sysconfig.get_path("stdlib"))
    linked = subprocess.check_output(["ldd", program, *library.glob("lib-dynload/*.so")], text=True)
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", dereference=True) as tar:
        tar.add(program, "opt/python/bin/python3")
        tar.add(library, f"opt/python/lib/{library.name}",
                filter=lambda entry: None if "/config-" in entry.name else entry)
        tar.add(Path(pip.__file__).parent, f"opt/python/lib/{library.name}/pip")
        for path in set(re.findall(r"(/\S+) \(0x", linked)):
            tar.add(path)
    return out.getvalue()


def test_an_image_gets_an_environment_of_its_own(pen):
    pen.write("demo/SKILL.md", "# Demo\n\n## Requirements\n\n- fpdemo\n")
    pen.write("demo/notes", "from the skill\n")
    image = shell_image(pen, python_layer(), Env=["PATH=/opt/python/bin:/usr/bin"])
    with Index() as index:
        index.add_wheel("fpdemo")
        pen("env", "set", "--python-index", index.python_url)
        pen("create", "box", "--empty", "--image", image, "--skill", "demo")
        bare = pen("create", "--image", shell_image(pen, name="bare"), "--skill", "demo", status=1)
    shown = pen.exec("box", "fpdemo; cat $FORKPEN_SKILL/notes; readlink -f $VIRTUAL_ENV/bin/python")
    assert shown.stdout == "fpdemo ran\nfrom the skill\n/opt/python/bin/python3\n"
    assert "needs Python, and there is none" in bare.stderr
    pen.exec("box", "touch $VIRTUAL_ENV/x", status=1)
