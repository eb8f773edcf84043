"""Makes python.py a warm interpreter; see isolate/warm.h.

All before the call of fp_warm_serve has the spawner's privileges, and all after it is one run in
its sandbox.
"""

import _io
import _locale
import atexit
import ctypes
import gc
import os
import signal
import site
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Iterator
    from python import attempt, main as run_driver
else:
    from __main__ import attempt, main as run_driver

SYSTEM_LIBRARIES = ("/usr/lib/", "/usr/lib64/", "/usr/local/lib/", "/usr/local/lib64/", "/lib/")
libc = ctypes.PyDLL(None)
# Looked up ahead: whatever a run does for itself costs it page faults.
clearenv, fflush, tzset = libc.clearenv, libc.fflush, libc.tzset


def added_paths() -> "Iterator[str]":
    """What .pth files add to sys.path wherever it exists, which may be only in a sandbox."""
    for folder in filter(os.path.isdir, site.getsitepackages()):
        for name in os.listdir(folder):
            if name.endswith(".pth"):
                with open(os.path.join(folder, name)) as file:
                    yield from (os.path.abspath(os.path.join(folder, entry.strip()))
                                for entry in file if not entry.startswith(("#", "import")))


def preload(heavy: str) -> None:
    if not all(path.startswith(SYSTEM_LIBRARIES) for path in [*sys.path, *added_paths()]):
        sys.exit("more than the system's libraries would be imported")
    for name in """bisect collections dataclasses datetime decimal fractions functools heapq
            itertools math random re string traceback typing""".split() + heavy.split():
        attempt(__import__, name)
    # OpenBLAS ends its threads for a fork, and starts them again when it needs them.
    child = os.fork()
    if child == 0:
        os._exit(0)
    os.waitpid(child, 0)
    # Collections then leave these objects' pages shared.
    gc.collect()
    gc.freeze()


def strings(array: "Any") -> "list[bytes]":
    found: "list[bytes]" = []
    while array[len(found)] is not None:
        found.append(array[len(found)])
    return found


def await_sandbox() -> "tuple[list[bytes], list[bytes]]":
    """Returns in each run, with its arguments and its variables."""
    serve = ctypes.PyDLL(sys.argv.pop()).fp_warm_serve
    serve.restype = vector = ctypes.POINTER(ctypes.c_char_p)
    environ = vector.in_dll(libc, "environ")
    after_fork = libc.PyOS_AfterFork_Child
    libc.PyOS_BeforeFork()
    arguments = serve()
    after_fork()
    return strings(arguments), strings(environ)


def shares_memory() -> bool:
    """Only a read-only file of the system's may be mapped as shared, as glibc maps a cache."""
    with open("/proc/self/maps", "rb", buffering=0) as maps:
        return any(b" r--s " not in mapping or b" /usr/" not in mapping
                   for mapping in maps.readall().splitlines() if b"s 0" in mapping)


def would_be_the_same(arguments: "list[bytes]") -> bool:
    """Whether an exec would start this interpreter, and find these modules."""
    program = os.fsdecode(arguments[0])
    places = (os.path.join(folder, program)
              for folder in os.environ.get("PATH", os.defpath).split(":"))
    site.USER_BASE = site.USER_SITE = None
    return (next(filter(os.path.exists, places), None) == sys.executable
            and arguments[1:] == OWN_ARGUMENTS
            and not os.path.exists(site.getusersitepackages()) and not shares_memory())


def start_cold(arguments: "list[bytes]") -> None:
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    attempt(os.execvp, arguments[0], arguments)
    os._exit(127)


def open_streams() -> None:
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        stream: "Any" = open(
            number, "w" if number else "r", 1 if number == 2 else -1, newline="\n",
            errors="backslashreplace" if number == 2 else "surrogateescape", closefd=False)
        stream.buffer.raw.name = "<%s>" % name
        setattr(sys, name, stream)
        setattr(sys, "__%s__" % name, stream)


def set_locale() -> None:
    """Like a starting Python, it takes C.UTF-8 in place of the C locale."""
    _locale.setlocale(_locale.LC_CTYPE, "C")
    chosen = attempt(_locale.setlocale, _locale.LC_CTYPE, "")
    if chosen in (None, "C") and not os.environ.get("LC_ALL"):
        os.environ["LC_CTYPE"] = "C.UTF-8"
        attempt(_locale.setlocale, _locale.LC_CTYPE, "")


def settle_in() -> None:
    """Does again what a start does with its surroundings. `random` has been seeded anew."""
    open_streams()
    set_locale()
    tzset()
    time.tzset()
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()


def status_of(code: object) -> int:
    if code is None or isinstance(code, int):
        return (code or 0) & 0xff
    print(code, file=sys.stderr)
    return 1


def finish(status: int) -> None:
    """What of Python's shutdown can be seen. Taking every module apart costs more than a run."""
    if "threading" in sys.modules:
        sys.modules["threading"]._shutdown()
    atexit._run_exitfuncs()
    files = [each for each in gc.get_objects() if isinstance(each, _io._IOBase)]
    for file in files:
        attempt(lambda: file.flush())
    del sys.modules["__main__"]
    gc.collect()
    for file in files:
        attempt(lambda: file.flush())
    fflush(None)
    os._exit(status)


def run() -> int:
    os.environb.clear()
    arguments, variables = await_sandbox()
    clearenv()
    for variable in variables:
        name, value = variable.split(b"=", 1)
        os.environb[name] = value
    if not would_be_the_same(arguments):
        start_cold(arguments)
    settle_in()
    try:
        run_driver(is_warm=True)
    except SystemExit as error:
        return status_of(error.code)
    return 0


# Before Python 3.10 this fails, and every run starts cold.
del sys.orig_argv[-3:]
OWN_ARGUMENTS = [os.fsencode(word) for word in sys.orig_argv[1:]]
preload(sys.argv.pop())
finish(run())
