"""The scripted model of the other tests is one that the official client accepts."""

import pytest

from installed import run_module
from model_server import Model, Raw, call, turns


@pytest.mark.parametrize("stream", [False, True])
def test_the_official_client_converses_with_the_scripted_model(stream):
    script = turns([call("shell", command="ls"), call("shell", command="pwd")], "Two files.")
    busy = [Raw(429, {"error": {"message": "busy"}}, {"Retry-After": "0"})]
    with Model(lambda request: busy.pop() if busy else script(request)) as model:
        said = run_module("openai.mjs", {"url": model.url, "stream": stream})
    assert said == {
        "commands": ["ls", "pwd"], "answer": "Two files.", "logprobs": [-0.25, -0.5, -0.75],
        "usage": {"prompt_tokens": 40, "completion_tokens": 3, "total_tokens": 43}}
    assert [request["login"] for request in model.requests] == ["Bearer scripted-key"] * 3
