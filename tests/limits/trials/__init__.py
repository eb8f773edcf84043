"""Importing this declares every trial, in the order of the table."""

from . import (fronts, commands, files, policy, connections, tools, skills, builds,  # noqa: F401
               storage, agents)
