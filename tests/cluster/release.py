"""The chart, installed with the real helm."""

import contextlib
import http.client
import json

from kubernetes import ROOT, S3_ENDPOINT

PORT = 7375


class Client:
    """Calls tools at one address, over one connection."""

    def __init__(self, address, token):
        self.connection = http.client.HTTPConnection(address, PORT, timeout=120)
        self.token = token

    def call(self, tool, /, status=200, **args):
        self.connection.request("POST", f"/v1/tools/{tool}", json.dumps(args),
                                {"Authorization": f"Bearer {self.token}"})
        response = self.connection.getresponse()
        envelope = json.load(response)
        assert response.status == status, envelope
        return envelope["result" if status == 200 else "error"]

    def sh(self, sandbox, script, **options):
        return self.call("run", sandbox=sandbox, argv=["sh", "-c", script], **options)


class Release:
    def __init__(self, cluster, name):
        self.cluster, self.name = cluster, name
        self.token = None

    def helm(self, command, *flags, **values):
        settings = {"image": self.cluster.image, "resources.requests.cpu": "100m",
                    "s3.url": f"s3://bucket/{self.name}", "s3.endpoint": S3_ENDPOINT,
                    "s3.secret": "s3", **values}
        self.cluster.run("helm", command, self.name, ROOT / "deploy/chart", *flags,
                         *(f"--set={name}={value}" for name, value in settings.items()))

    def await_pod(self, pod):
        for condition in "create", "condition=Ready":
            self.cluster.kubectl("wait", "--for", condition, f"pod/{pod}", "--timeout=240s")

    def pod(self, number):
        self.await_pod(f"{self.name}-{number}")
        status = self.cluster.get("pod", f"{self.name}-{number}")["status"]
        return Client(status["podIP"], self.token)

    def service(self):
        return Client(self.cluster.get("service", self.name)["spec"]["clusterIP"], self.token)


@contextlib.contextmanager
def installed(cluster, name):
    release = Release(cluster, name)
    release.helm("install")
    try:
        for number in range(2):
            release.await_pod(f"{name}-{number}")
        release.token = cluster.kubectl("exec", f"{name}-0", "--", "forkpen-pod", "forkpen",
                                        "token", "create").strip()
        yield release
    except BaseException:
        print(cluster.kubectl("logs", "-l", f"app.kubernetes.io/instance={name}", status=None))
        raise
    finally:
        cluster.run("helm", "uninstall", name)
