"""The HTTP front, as other people's programs see it."""

import json
from pathlib import Path

from installed import PATH, run_module
from served import Served


def test_a_validator_accepts_the_openapi_document(pen):
    def verdict():
        return run_module("openapi.js", str(pen.write("openapi.json", json.dumps(document))))

    with Served(pen) as served:
        document = json.load(served.open("GET", "/openapi.json"))
    assert verdict() == {"valid": True}
    del document["paths"]["/v1/tools/run"]["post"]["requestBody"]["content"]
    assert not verdict()["valid"]


def test_the_typescript_example(pen):
    example = Path(__file__).parents[2] / "examples/clients/http_client.ts"
    with Served(pen) as served:
        env = {"PATH": PATH, "FORKPEN_URL": served.url, "FORKPEN_TOKEN": served.token}
        assert pen.host(f"node {example}", env=env) == "1\n2\n3\nA f\n"
