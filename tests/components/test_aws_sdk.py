"""The stand-in for AWS is worth testing against only if the official SDK accepts it."""

import json
import subprocess
from pathlib import Path

import pytest

from mock_aws import MockAws

# Debian's boto3 is older than the service.
PYTHON = Path(__file__).parents[2] / "build/boto3/bin/python"
CLIENT = """
import json, sys
import boto3, botocore.config
given = json.load(sys.stdin)
client = boto3.client(
    "bedrock-agentcore", given["region"], endpoint_url=given["endpoint"],
    aws_access_key_id=given["access_key_id"], aws_secret_access_key=given["secret_access_key"],
    aws_session_token=given["session_token"],
    config=botocore.config.Config(retries={"total_max_attempts": 1}))
where = {"codeInterpreterIdentifier": "aws.codeinterpreter.v1"}

def run(code):
    try:
        answer = client.invoke_code_interpreter(**session, name="executeCode",
                                                arguments={"language": "python", "code": code})
        return [event["result"]["structuredContent"]["stdout"] for event in answer["stream"]]
    except Exception as failure:
        return getattr(failure, "response", {}).get("Error", {}).get("Code", type(failure).__name__)

started = client.start_code_interpreter_session(**where, name="label", sessionTimeoutSeconds=60)
session = {**where, "sessionId": started["sessionId"]}
heard = [run("x = 6"), run("print(x * 7)"), run("1"), run("1"), run("1")]
heard.append(client.list_code_interpreter_sessions(**where, status="READY")["items"][0]["name"])
client.stop_code_interpreter_session(**session)
print(json.dumps([*heard, run("1")]))
"""


@pytest.mark.skipif(not PYTHON.exists(), reason="needs boto3 from conda-forge")
def test_the_official_sdk_accepts_the_mock(folder):
    def client(**changes):
        return subprocess.run([PYTHON, "-c", CLIENT], input=json.dumps({**aws.settings, **changes}),
                              env={"AWS_EC2_METADATA_DISABLED": "true", "HOME": str(folder)},
                              capture_output=True, text=True, check=False)

    with MockAws(folder) as aws:
        aws.faults["invoke"] = [None, None, 429, "exception", "damaged"]
        done = client()
        assert done.returncode == 0, done.stderr
        assert json.loads(done.stdout) == [
            [""], ["42\n"], "ThrottlingException", "throttlingException", "ChecksumMismatch",
            "label", "ResourceNotFoundException"]
        assert not aws.machines
        assert "AccessDeniedException" in client(secret_access_key="another").stderr
