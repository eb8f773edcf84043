"""Limits and growth, with the fixtures of the end-to-end tests."""

import runpy
import sys
from pathlib import Path

END_TO_END = Path(__file__).parents[1] / "e2e"
sys.path.insert(0, str(END_TO_END))
globals().update({name: value for name, value in runpy.run_path(END_TO_END / "conftest.py").items()
                  if not name.startswith("__")})


def pytest_terminal_summary(terminalreporter):
    for report in terminalreporter.getreports("passed"):
        for name, figures in report.user_properties:
            if name == "cost":
                terminalreporter.line(figures)
