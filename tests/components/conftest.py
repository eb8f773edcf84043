"""Tests with real servers, which `./dev test components` runs as root in a `box`."""

import runpy
import sys
from pathlib import Path

END_TO_END = Path(__file__).parents[1] / "e2e"
sys.path.insert(0, str(END_TO_END))
globals().update({name: value for name, value in runpy.run_path(END_TO_END / "conftest.py").items()
                  if not name.startswith("__")})

from members import members  # noqa: E402, F401
from s3_server import s3  # noqa: E402, F401
