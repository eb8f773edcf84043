"""Imports point down the list of folders in docs/architecture.md, or stay within a row."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
SOURCES = ROOT / "src"


def rows():
    """The row of each folder, from the top."""
    page = (ROOT / "docs/architecture.md").read_text()
    table = page.partition("| Folder under `src/` |")[2].partition("\n\n")[0]
    return {folder: row for row, cell in enumerate(re.findall(r"^\| (.*?) \|", table, re.M))
            for folder in re.findall(r"`(\S+/)`(?! at the root)", cell)}


def test_the_list_has_every_folder_and_no_other():
    assert {folder.split("/")[0] for folder in rows()} == {each.name for each in SOURCES.iterdir()}
    assert all((SOURCES / folder).is_dir() for folder in rows())


def test_no_import_points_up():
    listed = rows()

    def row_of(path):
        return listed[max((folder for folder in listed if path.startswith(folder)), key=len)]

    imports = [(str(file.relative_to(SOURCES)), header) for file in SOURCES.rglob("*.[ch]*")
               for header in re.findall(r'^#include "(.+/.+)"', file.read_text(), re.M)]
    assert len(imports) > 1000
    assert not [(file, header) for file, header in imports if row_of(header) < row_of(file)]
