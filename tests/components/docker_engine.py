"""A real Docker engine with one image, made of this machine's programs."""

import re
import shutil
import subprocess
import time
import uuid

IMAGE = "forkpen-test:base"


def copy_with_libraries(programs, root):
    listed = subprocess.run(["ldd", *programs], capture_output=True, text=True, check=False).stdout
    for path in {*map(str, programs), *re.findall(r"(/\S+) \(0x", listed)}:
        (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, root / path[1:])


class Engine:
    def __init__(self, folder):
        self.folder = folder
        self.socket = folder / "d.sock"
        self.host = f"unix://{self.socket}"
        self.cgroup = f"forkpen-docker-{uuid.uuid4().hex[:8]}"
        self.env = {"PATH": "/usr/sbin:/usr/bin", "DOCKER_HOST": self.host,
                    "DOCKER_CONFIG": str(folder / "cli")}
        with open(folder / "engine.log", "w") as log:
            self.process = subprocess.Popen(
                ["dockerd", "-H", self.host, "--data-root", folder / "data", "--exec-root",
                 folder / "run", "--pidfile", folder / "pid", "--containerd-namespace", self.cgroup,
                 "--bridge=none", "--iptables=false", "--ip-forward=false", "--cgroup-parent",
                 self.cgroup, "--add-runtime", "other=runc", "--add-runtime", "runsc=runc"],
                env=self.env, stdout=log, stderr=log)
        deadline = time.monotonic() + 60
        while self("info", check=False).returncode:
            assert time.monotonic() < deadline, (folder / "engine.log").read_text()
            time.sleep(0.05)
        self.add_image(IMAGE, self.small_root("root"))

    def __call__(self, *args, check=True, **options):
        return subprocess.run(["docker", *args], env=self.env, capture_output=True, text=True,
                              check=check, **options)

    def small_root(self, name):
        root = self.folder / name
        copy_with_libraries(["/bin/bash", "/bin/busybox"], root)
        subprocess.run(["chroot", root, "/bin/busybox", "--install", "-s", "/bin"], env=self.env,
                       check=True)
        return root

    def add_image(self, name, root):
        with subprocess.Popen(["tar", "-C", root, "-c", "."], stdout=subprocess.PIPE) as tar:
            self("import", "--change", "ENV PATH=/usr/bin:/bin FROM_IMAGE=yes", "-", name,
                 stdin=tar.stdout)

    def containers(self):
        return self("ps", "-aq", "--filter", "label=forkpen.owner").stdout.split()

    def close(self):
        self.process.terminate()
        self.process.wait(60)
        subprocess.run(["umount", self.folder / "run/netns/default", self.folder / "data"],
                       check=False, capture_output=True)
        # Cgroups outlive the namespaces that the engine ran in.
        subprocess.run(["find", "/sys/fs/cgroup", "-depth", "-type", "d", "-path",
                        f"*/{self.cgroup}*",
                        "-delete"], check=False, capture_output=True)
