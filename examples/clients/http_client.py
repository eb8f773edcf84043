"""FORKPEN_URL=http://127.0.0.1:7375 FORKPEN_TOKEN=$(forkpen token create) python3 http_client.py"""

import json
import os
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen


def call(tool: str, **args: Any) -> Any:
    request = Request(f"{os.environ['FORKPEN_URL']}/v1/tools/{tool}", json.dumps(args).encode(),
                      {"Authorization": f"Bearer {os.environ['FORKPEN_TOKEN']}"})
    try:
        with urlopen(request) as response:
            return json.load(response)["result"]
    except HTTPError as failure:
        raise SystemExit(json.load(failure)["error"]["message"]) from None


sandbox = call("sandbox_create")["id"]
job = call("run", sandbox=sandbox, argv=["sh", "-c", "seq 3 | tee f"], detach=True)["job_id"]

output = {"next_offset": 0, "eof": False}
while not output["eof"]:
    output = call("job_output", job_id=job, offset=output["next_offset"], wait_s=30)
    print(output["data"], end="")

for change in call("job_status", job_id=job)["changed"]:
    print(change["status"], change["path"])
call("sandbox_remove", sandbox=sandbox)
