"""A tenant's disk is not counted for each command, and yet no command misses what was added."""

import random

import pytest

from served import Served

QUOTA = 3 << 20


@pytest.fixture
def served(pen):
    with Served(pen) as server:
        pen("tenant", "add", "a", "--disk", str(QUOTA))
        server.tenant = server.new_token("--tenant", "a")
        yield server


def write(served, sandbox, size, status=200):
    served.call("run", served.tenant, status, sandbox=sandbox,
                argv=["sh", "-c", f"head -c {size} /dev/urandom > big"])


@pytest.mark.parametrize("seed", range(3))
def test_the_first_command_past_the_quota_is_refused(served, seed):
    chance, boxes, size = random.Random(seed), ["box"], 700_000
    served.call("sandbox_create", served.tenant, name="box")
    for written in range(QUOTA // size + 1):
        if chance.random() < 0.5:
            served.call("sandbox_fork", served.tenant, sandbox=chance.choice(boxes),
                        child=f"fork{written}")
            boxes.append(f"fork{written}")
        box = chance.choice(boxes)
        write(served, box, size)
        if chance.random() < 0.5:
            served.call("sandbox_undo", served.tenant, sandbox=box)
    write(served, "box", 1, 429)
