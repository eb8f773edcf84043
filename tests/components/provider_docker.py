import shutil
import tempfile
from pathlib import Path

import pytest
from docker_engine import IMAGE, Engine


@pytest.fixture(scope="module")
def engine():
    folder = Path(tempfile.mkdtemp(prefix="fp-")).resolve()
    running = Engine(folder)
    yield running
    running.close()
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def on_docker(engine, pen):
    pen.env["DOCKER_HOST"] = engine.host
    return ["docker", "--image", IMAGE]
