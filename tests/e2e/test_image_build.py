"""Building images from Dockerfiles."""

import gzip
import os
import textwrap

import pytest

from harness import BIN
from images import Image, Registry, busybox, hard_link, layer, layout, shell_image

pytestmark = pytest.mark.needs("busybox")


@pytest.fixture
def build(pen):
    base = shell_image(pen, {"var/tmp/": {"mode": 0o1777}}, Env=["BASE=b"])
    pen("image", "pull", "--name", "base", base)

    def run(dockerfile, **args):
        pen.write("Dockerfile", textwrap.dedent(dockerfile).lstrip("\n"))
        return pen.call("image_build", context=".", **args)

    return run


def inside(pen, image, script):
    return pen.call("run", image=image["digest"], argv=["sh", "-ec", script])["stdout"]


def test_arguments_and_line_ends_are_buildkits(pen, build):
    image = build(r"""
        FROM base
        ARG BASE=arg ONE=1 TWO=${ONE}2 GIVEN=${UNSET:?}
        ENV COPIED=$BASE SLASH=\\
        RUN printf '%s ' $BASE $COPIED $TWO $GIVEN $SLASH > /seen
        """, build_args={"GIVEN": "given"})
    assert inside(pen, image, "cat /seen; echo $BASE") == "arg arg 12 given \\ b\n"


def test_variables_folders_users_and_shells(pen, build):
    image = build(r"""
        # syntax=docker/dockerfile:1
        ARG FROM=base OUTER=outer
        FROM --platform=$TARGETPLATFORM ${FROM} AS only
        ARG GIVEN=default OUTER SHADOWED=arg
        env A="one  two" B=$BASE\ c'$d' \
            # A comment within.
            SHADOWED=env C=${A:-unset}${BASE:+set} PATH=/opt:$PATH
        ENV OLD  the "older" form
        WORKDIR /made/on
        WORKDIR ../the/$GIVEN
        RUN echo $GIVEN $OUTER $SHADOWED "[$FROM]" $PWD $HOME $(umask) > /tmp/seen
        SHELL ["/bin/env", "VIA=shell", "sh", "-c"]
        USER other
        RUN echo $VIA $HOME $(id -u) >> /tmp/seen; mkdir /workspace; rm -r /var
        RUN ["touch", "$A"]
        CMD ["ignored"]
        """, build_args={"GIVEN": "given"}, name="app")
    assert (image["workdir"], image["user"], image["names"]) == (
        "/made/the/given", "other", ["app:latest"])
    script = """cat /tmp/seen; echo "$A|$B|$C|$OLD|$GIVEN|${PATH%%:*}"; ls; ls /made
                test -d /workspace -a ! -e /var"""
    assert inside(pen, image, script).splitlines() == [
        "given outer env [] /made/the/given /root 0022", "shell /tmp 0",
        "one  two|b c$d|unsetset|the older form||/opt", "$A", "on", "the"]
    assert pen.call("sandbox_list")["sandboxes"] == []
    assert len(pen.call("image_list")["images"]) == 2


def test_here_documents(pen, build):
    image = build("""
        FROM base
        ARG WHO=me
        RUN <<EOF
        # Not the Dockerfile's comment.
        echo "$WHO" > /out
        echo $((1 << 3)) >> /out
        EOF
        RUN cat <<ONE >> /out && cat << 'TWO' >> /out; echo $((1 << 2)) '<<NOT' >> /out
        $WHO
        ONE
        $WHO
        TWO
        RUN <<-"END"
        \t#!/bin/awk -f
        \tBEGIN { print "awk" >> "/out" }
        \tEND
        COPY <<a <<'b' /etc/
        "$WHO" \\$WHO
        a
        $WHO
        b
        COPY --chmod=755 <<EOF /bin/hello
        echo hello
        EOF
        """)
    assert inside(pen, image, "cat /out /etc/a /etc/b; hello").split() == [
        "me", "8", "me", "$WHO", "4", "<<NOT", "awk", '"me"', "$WHO", "$WHO", "hello"]


def test_copy_and_add(pen, build):
    for path in "a.txt", "b.txt", "src/deep/c", "src/deep/c.log", "secret/key", "secret/public":
        pen.write(path, path)
    pen.write("with blank", "", 0o750)
    pen.write("tree/bin/tool", "tool")
    (pen.project / "src/link").symlink_to("/etc/passwd")
    (pen.project / "alias").symlink_to("/src")
    packed = layer({"bin/packed": "p", "bin/same": hard_link("bin/packed")})
    pen.write("pack.tgz", gzip.compress(packed))
    pen.write("plain.gz", gzip.compress(b"no tar"))
    pen.write(".dockerignore", "# comment\n**/*.log\n/secret\n!secret/public\n[Dt]*\n!tree\n*.tmp")
    image = build("""
        FROM base
        WORKDIR /t
        COPY --chown=other *.txt none* texts/
        COPY a.txt renamed
        COPY a.txt /var/tmp
        ADD ["with blank", "./"]
        COPY alias ../t/src
        COPY secret secret
        COPY tree /
        ADD pack.tgz plain.gz /
        COPY pack.tgz .
        """)
    script = """find * ! -type d | sort; stat -c %a with* /var/tmp; readlink src/link; readlink /bin
                cat /var/tmp/a.txt /usr/bin/tool /usr/bin/same; zcat /plain.gz; touch src/deep/c"""
    assert inside(pen, image, script).splitlines() == [
        "pack.tgz", "renamed", "secret/public", "src/deep/c", "src/link", "texts/a.txt",
        "texts/b.txt", "with blank", "750", "1777", "/etc/passwd", "usr/bin", "a.txttoolpno tar"]


def test_the_file_tools_need_nothing_of_an_image(pen, build):
    if b"libasan" in (BIN / "forkpen-files").read_bytes():
        pytest.skip("with sanitizers, forkpen-files needs the host's libraries")
    pen.write("main", "old")
    image = build("FROM scratch\nWORKDIR /app\nCOPY main .")
    pen("create", "box", "--empty", "--image", image["digest"])
    pen.call("edit_file", sandbox="box", path="main", old="old", new="new")
    pen.call("write_file", sandbox="box", path="/solution/s", content="s")
    assert [pen.call("read_file", sandbox="box", path=path)["content"]
            for path in ("/app/main", "../solution/s")] == ["new", "s"]


def test_a_dockerfile_reaches_nothing_outside_its_context(pen, build):
    outside = pen.folder / "outside"
    outside.mkdir()
    (outside / "key").write_text("key")
    (pen.project / "absolute").symlink_to(outside)
    (pen.project / "relative").symlink_to("../outside/key")
    pen.write("hidden", "")
    pen.write(".dockerignore", "hidden")
    (pen.project / "shown").symlink_to("hidden")
    for source in "../outside/key", f"{outside}/key", "absolute/key", "relative", "hidden", "shown":
        assert build(f"FROM base\nCOPY {source} /", ok=False)["code"] == "not_found", source
    pen.write(".dockerignore", "hidden".encode("utf-16"))
    assert "UTF-16" in build("FROM base\nCOPY . /", ok=False)["message"]
    pen.write(".dockerignore", "hidden")
    assert build(f"FROM {pen.folder}/oci", ok=False)["code"] == "denied"
    around_state = pen.call("image_build", context="..", dockerfile="Dockerfile", ok=False)
    assert "would expose forkpen's state" in around_state["message"]
    pen.write("mine", "mine")
    image = build(f"FROM base\nRUN ln -s {outside} /way\nCOPY mine /way/\nCOPY mine /../../../up")
    assert inside(pen, image, f"cat {outside}/mine /up") == "minemine"
    assert os.listdir(outside) == ["key"]


def test_steps_are_cached_by_content(pen, build):
    dockerfile = """
        FROM base
        RUN cat /proc/sys/kernel/random/uuid > /early
        ARG V=1
        COPY input /
        RUN cat /proc/sys/kernel/random/uuid > /late
        """

    def stamps(**args):
        image = build(dockerfile, **args)
        return image["cached"], *inside(pen, image, "cat /early /late").split()

    pen.write("input", "1")
    error = build(dockerfile + "RUN echo why >&2; exit 3", ok=False)
    assert "line 6: RUN exited with 3" in error["message"] and "why" in error["log"]
    cached, early, late = stamps()
    assert cached
    pen("server", "stop")
    pen.write("input", "1")
    pen.write("unrelated", "")
    assert stamps() == (True, early, late)
    others = [stamps(build_args={"V": "2"})]
    for content, mode in ("2", 0o644), ("1", 0o755):
        pen.write("input", content, mode)
        others.append(stamps())
    assert {other[:2] for other in others} == {(False, early)}
    assert len({late, *(other[2] for other in others)}) == 4
    anew = stamps(no_cache=True)
    assert anew[1] != early and stamps()[1:] == anew[1:]


def test_run_has_a_sandboxs_limits_and_network(pen, build):
    with Registry() as registry:
        base = registry.push("v", Image(busybox()))
        dockerfile = f"FROM {base}\nRUN wget -qO /got http://{registry.host}/v2/"
        assert "RUN exited with 1" in build(dockerfile, ok=False)["message"]
        assert inside(pen, build(dockerfile, allow_net=[registry.host]), "cat /got") == "{}"
    assert "124" in build("FROM base\nRUN sleep 60", timeout_s=0.1, ok=False)["message"]
    assert pen.call("sandbox_list")["sandboxes"] == []


def test_what_is_lacking_is_refused_by_name(pen, build):
    pen.write("a.tar.xz", "")
    pen("image", "pull", "--name", "trigger", layout(pen.folder / "t", v=Image(OnBuild=["RUN a"])))
    for lines, words in {
        "RUN exit 9\nFROM base": "line 3: multi-stage", "COPY --from=a b c": "COPY --from=a is not",
        "RUN --mount=type=cache a": "RUN --mount=type=cache is not", "ONBUILD RUN a": "ONBUILD is",
        "ADD https://localhost/a /": "a URL", "ADD a.tar.xz /": "xz", "ENV A=${B#c}": "${B#c} is",
        "COPY --chmod=u+x a.tar.xz /": "octal", "RUN <<EOF\na": "EOF has no end", "RUM a": "RUM is",
        "ENV A='b": "closing ' is missing", "ENV A=b c": "NAME=VALUE", "SHELL sh": "write SHELL",
        "WORKDIR /etc/passwd": "is a file", "ENV A=${B:?unset}": "B: unset", "COPY a": "SOURCE",
    }.items():
        assert words in build(f"FROM base\n{lines}", ok=False)["message"], lines
    for text, words in {"": "no FROM", "RUN a": "before FROM", "FROM trigger": "ONBUILD",
                        "FROM --platform=linux/s390x base": "not this machine's",
                        "# syntax=other/front\nFROM base": "syntax other/front"}.items():
        assert words in build(text, ok=False)["message"], text


def test_the_command_prints_the_digest_and_escapes_the_log(pen, build):
    pen.write("other/File",
              "#escape=`\r\nFROM base\r\nARG A\r\nRUN printf `\r\n '\\033[2J%s' $A\r\n")
    done = pen("image", "build", "--file", "other/File", "--build-arg", "A=said", "--share", ".")
    assert "[3/3] RUN" in done.stderr and "[2Jsaid" in done.stderr and "\033" not in done.stderr
    assert pen.call("run", "--agent", image=done.stdout.strip(), argv=["true"])["exit_code"] == 0
