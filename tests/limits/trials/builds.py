"""Images and Dockerfiles."""

import json

from images import MANIFEST, Image, busybox, layout
from lab import GIB, KIB, MIB
from table import names, padded, past_only, sized

WORD = "x" * 64 * KIB


@sized("Layers of an image", "200 layers")
def _(lab, count):
    image = Image(busybox(), *({f"layers/{name}": ""} for name in names(count - 1)))
    listing = lab.tool("run", image=layout(lab.folder / f"oci{count}", latest=image),
                       argv=["sh", "-c", "ls /layers | wc -l"])
    assert listing["stdout"] == f"{count - 1}\n"


@sized("An image's manifest", "8 ?MiB")
def _(lab, size):
    image = Image({"a": ""})
    text = json.dumps(json.loads(image.blobs[image.manifest["digest"]]))
    image.manifest = image.add(text.ljust(size).encode(), MANIFEST)
    lab.tool("image_pull", image=layout(lab.folder / f"oci{size}", latest=image))


def build(lab, *lines, size=None):
    text = "\n".join(["FROM scratch", *lines])
    lab.write("Dockerfile", padded(text, size) if size else text)
    lab.tool("image_build", context=str(lab.project))


sized("A Dockerfile", "1MiB", lambda lab, size: build(lab, "#@", size=size))


@sized("A `.dockerignore`", "1MiB")
def _(lab, size):
    lab.write(".dockerignore", padded("".join(names(size // 16, "**/*.{:07}\n")) + "#@", size))
    build(lab, "COPY . /")


sized("Nesting of a Dockerfile's variables", "nested too deeply", far=100_000,
      attempt=lambda lab, depth: build(lab, "ENV a=" + "${b:-" * depth + "c" + "}" * depth))
sized("Variables of a Dockerfile", "4096 variables", under=1, far=60_000,
      attempt=lambda lab, count: build(lab, *names(count, "ENV v{}=1")))


def words_of_size(size):
    """With `$a` for most of it."""
    return [*["$a"] * (size // len(WORD)), "x" * (size % len(WORD))]


sized("Their size together", "of 1MiB together", under=KIB, far=GIB, attempt=lambda lab, size: build(
    lab, f"ARG a={WORD}", *(f"ENV v{number}={word}"
                            for number, word in enumerate(words_of_size(size - len(WORD))))))
sized("What one instruction expands to", "grows past 4 MiB", under=KIB, far=GIB,
      attempt=lambda lab, size: build(lab, f"ARG a={WORD}", "ARG b=" + " b=".join(words_of_size(size))))


def copy(lab, count):
    lab.host("mkdir d; cd d; seq 1000 | xargs touch")
    build(lab, "COPY " + "d " * (count // 1000) + "/")


past_only("Files of one `COPY`", "more than 1000000 files", copy, memory=512 * MIB, seconds=60)
