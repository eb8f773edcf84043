"""list_files and codebase_search."""

import json
import random
import subprocess

import pytest

from trees import commit


@pytest.fixture
def listed(pen):
    pen("create", "s")
    return lambda **args: [entry["path"] for entry in
                           pen.call("list_files", "--agent", sandbox="s", **args)["entries"]]


@pytest.fixture
def search(pen):
    pen("create", "s")
    return lambda pattern, **args: pen.call("codebase_search", "--agent", sandbox="s",
                                            pattern=pattern, **args)


def places(result):
    return [(match["path"], match["line"]) for match in result["matches"]]


def test_a_listing_says_what_each_entry_is(pen, listed):
    pen.write(".gitignore", "build/\n")
    pen.exec("s", "mkdir build src; touch build/o src/a.c; echo hi > run; chmod +x run; "
                  "ln -s / root; mkfifo pipe")
    assert pen.call("list_files", sandbox="s", depth=0)["entries"] == [
        {"path": ".gitignore", "type": "file", "size": 7},
        {"path": "build", "type": "folder", "ignored": True},
        {"path": "pipe", "type": "special"},
        {"path": "root", "type": "link", "target": "/"},
        {"path": "run", "type": "file", "size": 3, "executable": True},
        {"path": "src", "type": "folder"},
        {"path": "src/a.c", "type": "file", "size": 0},
    ]
    assert listed(path="build") == listed(glob="o", ignored=True) == ["build/o"]
    assert listed(glob="o") == []


def test_globs_depth_and_pages(pen, listed):
    for path in ("a.c", "src/b.c", "src/b.h", "src/x/c.c", "src/x/d.py"):
        pen.write(path, "")
    assert listed() == listed(path=str(pen.project)) == ["a.c", "src"]
    assert listed(glob="*.{c,p{y,l}}") == ["a.c", "src/b.c", "src/x/c.c", "src/x/d.py"]
    assert listed(glob="src/**/*.c") == listed(path="./src/", glob="**/*.c") == [
        "src/b.c", "src/x/c.c"]
    assert listed(glob="*.c", exclude="x") == listed(glob="*.c", depth=2) == ["a.c", "src/b.c"]
    for start in (pen.project, ".", ""):
        assert listed(glob=f"{start}/src/**/*.c") == ["src/b.c", "src/x/c.c"]
        assert listed(glob=f"{start}/*.c") == ["a.c"]
        assert listed(glob="*.c", exclude=f"{start}/src/x/") == ["a.c", "src/b.c"]
    assert listed(path="/usr/bin", glob="env") == ["/usr/bin/env"]
    assert listed(path="/usr/bin", glob="/usr/bin/env") == ["/usr/bin/env"]
    page = pen.call("list_files", sandbox="s", glob="*.c", offset=1, limit=1)
    assert (page["entries"][0]["path"], page["next_offset"]) == ("src/b.c", 2)
    assert "next_offset" not in pen.call("list_files", sandbox="s", glob="*.c", offset=2, limit=1)
    assert pen.call("list_files", sandbox="s", glob="{a,b}" * 40, ok=False)["code"] == "too_large"


def test_ignore_rules_agree_with_git(pen, search):
    commit(pen, "echo '*.log\n!keep.log\n/top\nout/\nsrc/gen/*.c' > .gitignore")
    pen.write(".git/info/exclude", "mine\n")
    pen.write("src/.gitignore", "!b.log\r\n*.tmp\r\n")
    for path in ("a.log keep.log top mine .hidden out/f src/top src/b.log src/c.log src/d.tmp "
                 "src/out/f src/gen/g.c src/gen/g.h .git/needle").split():
        pen.write(path, "needle\n")
    by_git = pen.host("git grep --untracked -l needle").split()
    assert [path for path, _ in places(search("needle"))] == by_git
    assert [path for path, _ in places(search("needle", path="src/gen"))] == ["src/gen/g.h"]
    assert len(search("needle", ignored=True)["matches"]) == 13


@pytest.mark.needs("rg")
def test_random_text_matches_as_in_ripgrep(pen, search):
    chance = random.Random(3)
    words = ["foo", "Foo", "bar", "é", "É", "42", " ", " ", "\t", ";", "\n", "\n", "\n"]
    for number in range(120):
        size = 300_000 if number == 7 else chance.randrange(40)
        text = "".join(chance.choices(words, k=size)) if size < 40 else "z\n" * size + "foo 42"
        pen.write(f"d{number % 7}/f{number}", text)
    for pattern in ("foo", "(?i)foo é", "^bar", "42$", "^$", r"\bfoo\b", r"foo\s+bar", r"o[^x]*;$",
                    r"\w{7}", r"foo(?!\s)", r"\Abar", r"\d\D", r"^\s*$", "foo|é;", r"[^z]\W$"):
        peer = subprocess.run(["rg", "--json", "--sort", "path", "--engine", "auto", pattern, "."],
                              cwd=pen.project, capture_output=True, check=True).stdout
        rows = [row["data"] for row in map(json.loads, peer.splitlines()) if row["type"] == "match"]
        expected = [(row["path"]["text"][2:], row["line_number"]) for row in rows]
        assert places(search(pattern, limit=10_000)) == expected, pattern


def test_context_pages_and_options(pen, search):
    pen.write("a", "1\nhit(\n3\n4\nHIT(")
    pen.write("b", "hit(\n")
    found = search("hit(", literal=True, ignore_case=True, context=2, limit=2)
    assert found == {"truncated": True, "next_offset": 2, "matches": [
        {"path": "a", "line": 2, "text": "hit(", "before": ["1"], "after": ["3", "4"]},
        {"path": "a", "line": 5, "text": "HIT(", "before": ["3", "4"], "after": []}]}
    assert places(search("(?i)hit", offset=2)) == places(search("hit", path="b")) == [("b", 1)]
    assert places(search("(?i)hit", files_only=True)) == [("a", 2), ("b", 1)]
    assert "literal: true" in search("hit(", ok=False)["message"]


def test_files_as_other_systems_save_them(pen, search):
    text = "key = é\r\nother\r\n"
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "latin-1"):
        pen.write(encoding, text.encode(encoding))
    pen.write("binary", b"key = \0")
    pen.write("long", "é" * 5000 + "needle" + "é" * 5000)
    assert [(match["path"], match["text"]) for match in search("^key =")["matches"]] == [
        ("latin-1", "key = \ufffd"), ("utf-16", "key = é"), ("utf-8", "key = é"),
        ("utf-8-sig", "key = é")]
    assert len(search("^other$")["matches"]) == 4
    [match] = search("needle")["matches"]
    assert match["cut"] and match["text"].strip("é") == "needle" and len(match["text"]) < 300


def test_a_large_page_ends_early_and_loses_nothing(pen, search):
    pen.write("f", ("x" * 400 + "\n") * 200)
    first = search("x", context=20, limit=200)
    assert 1 < first["next_offset"] == len(first["matches"]) < 200
    assert len(first["matches"][-1]["after"]) == 20
    assert places(search("x", offset=first["next_offset"], limit=1)) == [
        ("f", first["next_offset"] + 1)]


def test_a_page_fits_the_policy(pen):
    pen.write("f", "x\n" * 1000)
    (pen.folder / "policy.yaml").write_text("limits: {response_bytes: 2KiB}")
    pen("create", "s", "--policy", pen.folder / "policy.yaml")
    assert 1 < pen.call("codebase_search", sandbox="s", pattern="x")["next_offset"] < 100


def test_a_search_is_bounded_and_says_what_it_could_not_read(pen, search):
    pen.write("a", "a" * 60 + "!\n")
    pen.write("slow", ("c" * 13 + "!\n") * 100_000)
    assert "backtracks" in search("^(a|aa)+$", ok=False)["message"]
    assert "timed out" in search(r"^(c|cc?)+\d*$", timeout_s=0.2, ok=False)["message"]
    pen.exec("s", "mkfifo pipe .gitignore; ln -s . loop; echo a > closed; chmod 0 closed")
    found = search("^a")
    assert (places(found), found["unreadable"]) == ([("a", 1)], {"count": 1, "first": "closed"})
