"""SeaweedFS, which checks signatures and conditions as S3 does."""

import contextlib
import os
import subprocess
from pathlib import Path

import boto3
import botocore.config
import botocore.exceptions
import pytest

from harness import wait_for

WEED = Path(__file__).parents[2] / "build/s3/bin/weed"
ENDPOINT = "http://127.0.0.1:8333"
CREDENTIALS = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test-secret"}


def takes_a_bucket(client):
    try:
        return client.create_bucket(Bucket="bucket")
    except (botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError):
        return None


@contextlib.contextmanager
def running_s3(data, address="127.0.0.1"):
    """The official client of a server on port 8333 that has the bucket `bucket`."""
    # It names its sockets in /tmp by port, so it gets a /tmp of its own.
    server = subprocess.Popen(
        ["unshare", "--mount", "sh", "-ec", 'exec 3< "$0"; mount --bind . /tmp; '
         'exec /proc/self/fd/3 "$@"', WEED, "server", "-dir=/tmp", f"-ip={address}",
         "-master.telemetry=false", "-volume.max=100", "-s3", "-s3.port.iceberg=0"],
        cwd=data, env={**os.environ, **CREDENTIALS, "WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"},
        stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    client = boto3.client(
        "s3", "us-east-1", endpoint_url=f"http://{address}:8333", aws_access_key_id="test",
        aws_secret_access_key="test-secret",
        config=botocore.config.Config(retries={"max_attempts": 0}))
    try:
        wait_for(lambda: takes_a_bucket(client), 120)
        yield client
    finally:
        server.kill()
        server.wait()


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    if not WEED.exists():
        pytest.skip("SeaweedFS is not installed")
    with running_s3(tmp_path_factory.mktemp("s3")) as client:
        yield client
