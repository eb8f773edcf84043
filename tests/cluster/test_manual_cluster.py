"""The manual's examples that need Kubernetes."""

import shutil

import pytest

from kubernetes import CREDENTIALS, HUB, NODES, ROOT, S3_ENDPOINT
from manual.project import sorts
from manual.reader import Reader, Scenes, each_help_example
from model_server import Model
from test_image_tools import registry

scene = Scenes("cluster")


@pytest.fixture(scope="module")
def namespace(cluster):
    cluster.s3.create_bucket(Bucket="my-bucket")
    cluster.kubectl("create", "namespace", "manual")
    cluster.kubectl("wait", "-n", "manual", "--for", "create", "serviceaccount/default")
    yield "manual"
    cluster.kubectl("delete", "namespace", "manual")


@pytest.fixture
def pen(pen, cluster, namespace):
    kubeconfig = shutil.copy(cluster.kubeconfig, pen.folder)
    pen.env.update(CREDENTIALS, PATH=cluster.env["PATH"], KUBECONFIG=kubeconfig,
                   AWS_ENDPOINT_URL=S3_ENDPOINT, IMAGE=cluster.image)
    pen.host(f"kubectl config set-context --current --namespace {namespace}")
    return pen


@scene.each_page
def test_every_example_runs(pen, cluster, page):
    scene.play(page, pen, cluster)


@each_help_example("cluster")
def test_every_example_of_the_help_runs(pen, example):
    with Reader(pen, [example]) as reader:
        reader.terminal.patience = 600
        reader.types("""
            forkpen provider add runs s3 bucket=my-bucket endpoint=env:AWS_ENDPOINT_URL --default
            job=$(forkpen rollout tasks.jsonl --agent oracle --out run --cluster --pods 1 \\
                --pod-image "$IMAGE" --detach)
        """)
        if "rollout shard" in example.text:
            args = "jsonpath={.spec.template.spec.containers[0].args[*]}"
            assert reader.types(f"kubectl get job $job -o '{args}'") == reader.takes("sh").strip()
            assert "passed 1" in reader.types("forkpen rollout attach run")
        reader.finishes()


@scene("cluster.md")
def installing(reader, cluster):
    """The nodes reach no registry, so they are given the image under its new name."""
    pen, reader.terminal.patience = reader.pen, 600
    host = reader.enter_context(registry(pen.folder))
    pen.write("../home/.config/containers/registries.conf",
              f'[[registry]]\nlocation = "{host}"\ninsecure = true\n')
    for node in NODES:
        cluster.run("ctr", "-a", cluster.state / node / "containerd.sock", "-n", "k8s.io", "images",
                    "tag", cluster.image, f"{host}/forkpen:1")
    reader.types(f"IMAGE={host}/forkpen:1; cd {ROOT}")
    reader.follows()
    reader.types("""
        skopeo inspect --raw "docker://$IMAGE"
        helm uninstall forkpen --wait --cascade foreground
    """)


@scene("cluster-rollouts.md")
def rollouts(reader, _):
    reader.terminal.patience = 600
    model = reader.enter_context(Model(sorts("pwd"), address=HUB))
    reader.types(f"ENDPOINT={model.url}")
