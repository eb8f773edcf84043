"""Runs the examples of the README and of docs/ as they are written."""
