"""A chat completions endpoint on loopback that follows a script. No real model is involved.

    with Model(turns(call("shell", command="ls"), "done")) as model:
        ... model.url ... model.requests

A script is a function of the request. It returns text, a `call`, a list of calls, a whole message,
or a `Raw` reply.
"""

import http.server
import json
import socket
import threading
from dataclasses import dataclass, field


@dataclass
class Raw:
    status: int
    body: object = ""
    headers: dict = field(default_factory=dict)


def call(name, /, **arguments):
    return raw_call(name, json.dumps(arguments))


def raw_call(name, arguments):
    return {"type": "function", "function": {"name": name, "arguments": arguments}}


def turn_of(request):
    """How many times the model has spoken in this conversation."""
    return sum(message["role"] == "assistant" for message in request["messages"])


def turns(*replies):
    """The same replies in every conversation, and then "done"."""
    return lambda request: (*replies, "done")[min(turn_of(request), len(replies))]


def as_message(reply, turn):
    if isinstance(reply, str):
        reply = {"content": reply}
    elif isinstance(reply, list) or "function" in reply:
        reply = {"tool_calls": reply if isinstance(reply, list) else [reply]}
    message = {"role": "assistant", "content": None, "refusal": None, **reply}
    if "tool_calls" in message:
        message["tool_calls"] = [{"id": f"call_{turn}_{i}", **each}
                                 for i, each in enumerate(message["tool_calls"])]
    return message


def completion(request, reply):
    """Every reply is three tokens long, and every message ten."""
    message = as_message(reply, turn_of(request))
    finish = message.pop("finish_reason", "tool_calls" if "tool_calls" in message else "stop")
    choice = {"index": 0, "message": message, "finish_reason": finish, "logprobs": None}
    asked = 10 * len(request["messages"])
    whole = {"id": "chatcmpl-scripted", "object": "chat.completion", "created": 1,
             "model": request["model"], "choices": [choice],
             "usage": {"prompt_tokens": asked, "completion_tokens": 3, "total_tokens": asked + 3}}
    if request.get("logprobs"):
        choice["logprobs"] = {"refusal": None, "content": [
            {"token": "t", "logprob": -n / 4, "bytes": [116], "top_logprobs": []}
            for n in (1, 2, 3)]}
    if request.get("return_token_ids"):
        whole["prompt_token_ids"] = list(range(asked))
        choice["token_ids"] = [7, 8, 9]
    return whole


def halves(text):
    return text[:len(text) // 2], text[len(text) // 2:]


def deltas(message):
    yield {"role": "assistant"}
    for name in ("reasoning_content", "reasoning", "content"):
        yield from ({name: half} for half in halves(message.get(name) or "") if half)
    for index, each in enumerate(message.get("tool_calls", [])):
        first, second = halves(each["function"]["arguments"])
        yield {"tool_calls": [{**each, "index": index,
                               "function": {**each["function"], "arguments": first}}]}
        yield {"tool_calls": [{"index": index, "function": {"arguments": second}}]}


def event_stream(whole):
    choice = dict(whole["choices"][0])
    parts = [{"index": 0, "delta": delta, "finish_reason": None}
             for delta in deltas(choice.pop("message"))] + [{**choice, "delta": {}}]
    head = {**whole, "object": "chat.completion.chunk"}
    chunks = [{**head, "choices": [part], "usage": None} for part in parts]
    events = map(json.dumps, [*chunks, {**head, "choices": []}])
    return "".join(f"data: {event}\n\n" for event in [*events, "[DONE]"])


def fails_the_template(request):
    """vLLM and llama.cpp need the arguments of every earlier call to be an object."""
    try:
        return not all(isinstance(json.loads(each["function"]["arguments"]), dict)
                       for message in request["messages"] for each in message.get("tool_calls", []))
    except ValueError:
        return True


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def setup(self):
        super().setup()
        self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def log_message(self, *_):
        pass

    def answer(self, request):
        if self.path != "/v1/chat/completions":
            return Raw(404, {"error": {"message": "no such path"}})
        if fails_the_template(request):
            return Raw(400, {"error": {"message": "earlier arguments are no object"}})
        if self.server.remembers:
            self.server.requests.append({**request, "login": self.headers["Authorization"]})
        reply = self.server.script(request)
        if isinstance(reply, Raw):
            return reply
        whole = completion(request, reply)
        if request.get("stream"):
            return Raw(200, event_stream(whole), {"Content-Type": "text/event-stream"})
        return Raw(200, whole)

    def do_POST(self):
        reply = self.answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        body = (reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()
        self.send_response(reply.status)
        for name, value in {"Content-Type": "application/json", **reply.headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class Model(http.server.ThreadingHTTPServer):
    request_queue_size = 128
    block_on_close = False

    def __init__(self, script, remembers=True, address="127.0.0.1"):
        super().__init__((address, 0), Handler)
        self.script = script
        self.remembers = remembers
        self.requests = []
        self.url = f"http://{address}:{self.server_port}/v1"
        self.flags = ["--model", "scripted", "--endpoint", self.url]

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
