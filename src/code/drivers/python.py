"""Runs Python for run_code; see code/protocol.h. It imports little, and only when it must."""

import sys

# The project's modules must not stand in for the driver's.
START_MODULES = set(sys.modules)
OWN_FOLDER = [sys.path.pop(0)] if sys.path and not sys.path[0] else []

import _ast  # noqa: E402
import _signal  # noqa: E402
import _thread  # noqa: E402
import binascii  # noqa: E402
import builtins  # noqa: E402
import json  # noqa: E402
import os  # noqa: E402

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable
    line: "Line"

PIECE = 4000
TOP_LEVEL_AWAIT = getattr(_ast, "PyCF_ALLOW_TOP_LEVEL_AWAIT", 0)
IS_COROUTINE = 0x80
FORMATS = {
    "html": "text/html", "markdown": "text/markdown", "latex": "text/latex",
    "svg": "image/svg+xml", "png": "image/png", "jpeg": "image/jpeg", "pdf": "application/pdf",
    "json": "application/json", "javascript": "application/javascript",
}


class Line:
    """The driver's own copies of the streams, which the code may redirect or close."""

    def __init__(self) -> None:
        self.requests, self.out, self.err = os.dup(0), os.dup(1), os.dup(2)
        self.mark = b""
        self.lock = _thread.RLock()  # type: ignore[attr-defined]

    def read(self, size: int) -> str:
        data = bytearray()
        while len(data) < size:
            piece = os.read(self.requests, min(size - len(data), 1 << 20))
            if not piece:
                sys.exit(0)
            data += piece
        return data.decode()

    def receive(self) -> "dict[str, Any]":
        request = json.loads(self.read(int(self.read(8), 16)))
        self.mark = request["mark"].encode()
        return request

    def send(self, kind: str, to: "int | None" = None, **members: object) -> None:
        text = json.dumps({"type": kind, **members}, ensure_ascii=False).encode(errors="replace")
        flush()
        with self.lock:
            for start in range(0, len(text), PIECE):
                place = (b"+>", b"<=")[start == 0][start + PIECE >= len(text)]
                piece = text[start:start + PIECE]
                os.write(to or self.out, b"%b%c%b\n" % (self.mark, place, piece))


def attempt(action: "Callable[..., Any]", *arguments: object) -> "Any":
    """For the code's own objects, whose faults must not be the driver's."""
    try:
        return action(*arguments)
    except Exception:
        return None


def flush() -> None:
    for stream in sys.stdout, sys.stderr:
        attempt(lambda: stream.flush())


def base64(data: bytes) -> str:
    return binascii.b2a_base64(data, newline=False).decode()


def draw(figure: "Any") -> bytes:
    import io
    picture = io.BytesIO()
    figure.savefig(picture, format="png", bbox_inches="tight")
    return picture.getvalue()


def without_metadata(data: "Any") -> "Any":
    return data[0] if isinstance(data, tuple) and len(data) == 2 else data


def represent(value: "Any") -> "dict[str, Any]":
    """Every form that the value has, by IPython's conventions."""
    forms = {"text": repr(value)}
    if isinstance(value, type):
        return forms
    bundle = without_metadata(attempt(lambda: value._repr_mimebundle_(include=None, exclude=None)))
    for name, media_type in FORMATS.items():
        data = bundle.get(media_type) if isinstance(bundle, dict) else None
        if data is None:
            data = without_metadata(attempt(lambda: getattr(value, "_repr_%s_" % name)()))
        if name == "json":
            if data is not None and attempt(lambda: json.dumps(data, allow_nan=False)):
                forms[name] = data
        elif isinstance(data, (str, bytes)):
            forms[name] = data if isinstance(data, str) else base64(data)
    if isinstance(value, getattr(sys.modules.get("matplotlib.figure"), "Figure", ())):
        forms["png"] = base64(draw(value))
        attempt(lambda: sys.modules["matplotlib.pyplot"].close(value))
    return forms


def display(*values: object, **_options: object) -> None:
    """Adds each value to the call's results."""
    for value in values:
        line.send("result", **represent(value))


def show_figures(*_arguments: object, **_options: object) -> None:
    """Adds the open figures to the call's results, and closes them."""
    pyplot: "Any" = sys.modules.get("matplotlib.pyplot")
    if hasattr(pyplot, "get_fignums"):
        try:
            display(*[pyplot.figure(number) for number in pyplot.get_fignums()])
        finally:
            pyplot.close("all")


class PyplotFinder:
    """Replaces pyplot's show once that has been imported. A backend would need a file."""

    def find_spec(self, name: str, path: "Any", _target: object = None) -> "Any":
        if name != "matplotlib.pyplot":
            return None
        from importlib.machinery import PathFinder
        spec: "Any" = PathFinder.find_spec(name, path)
        if spec:
            load = spec.loader.exec_module

            def load_and_replace(module: "Any") -> None:
                load(module)
                module.show = show_figures

            spec.loader.exec_module = load_and_replace
        return spec


def without_driver(error: BaseException) -> BaseException:
    """Cuts the driver's frames from the start of the traceback."""
    trace = error.__traceback__
    while trace and trace.tb_frame.f_globals is globals():
        trace = trace.tb_next
    return error.with_traceback(trace)


def exit_status(error: BaseException) -> int:
    if isinstance(error, SystemExit) and (error.code is None or isinstance(error.code, int)):
        return (error.code or 0) & 0xff
    return 130 if isinstance(error, KeyboardInterrupt) else 1


class Cells:
    """Runs code as a notebook does."""

    def __init__(self, names: "dict[str, Any]") -> None:
        self.names = names
        self.sources: "dict[str, str]" = {}
        self.loop: "Any" = None
        setattr(builtins, "display", display)
        sys.meta_path.insert(0, PyplotFinder())
        attempt(lambda: sys.stdout.reconfigure(line_buffering=True))  # type: ignore[attr-defined]

    def publish_sources(self) -> None:
        import linecache
        for name, code in self.sources.items():
            linecache.cache[name] = (len(code), None, (code + "\n").splitlines(True), name)
        self.sources.clear()

    def wait_for(self, coroutine: "Any") -> object:
        import asyncio
        self.loop = self.loop or asyncio.new_event_loop()
        task = self.loop.create_task(coroutine)
        try:
            return self.loop.run_until_complete(task)
        finally:
            task.cancel()

    def evaluate(self, tree: "Any", name: str, mode: str) -> object:
        code = compile(tree, name, mode, TOP_LEVEL_AWAIT)
        value = eval(code, self.names)
        return self.wait_for(value) if code.co_flags & IS_COROUTINE else value

    def execute(self, code: str, name: str) -> None:
        self.sources[name] = code
        if "linecache" in sys.modules or "inspect" in code or "traceback" in code:
            self.publish_sources()
        tree = compile(code, name, "exec", _ast.PyCF_ONLY_AST | TOP_LEVEL_AWAIT)
        last = tree.body.pop() if tree.body and isinstance(tree.body[-1], _ast.Expr) else None
        self.evaluate(tree, name, "exec")
        value = self.evaluate(_ast.Expression(last.value), name, "eval") if last else None
        if value is not None and not code.rstrip().endswith(";"):
            setattr(builtins, "_", value)
            line.send("result", is_main_result=True, **represent(value))
        show_figures()

    def report(self, error: BaseException) -> int:
        import traceback
        self.publish_sources()
        attempt(show_figures)
        trace = traceback.format_exception(type(error), error, without_driver(error).__traceback__)
        line.send("error", name=type(error).__name__, value=attempt(str, error) or "",
                  traceback="".join(trace))
        return exit_status(error)


def set_variables(variables: "dict[str, str | None]") -> "dict[str, str | None]":
    """Returns what they were. None stands for one that is not set."""
    before = {name: os.environ.pop(name, None) for name in variables}
    os.environ.update({name: value for name, value in variables.items() if value is not None})
    return before


def serve(cells: Cells, request: "dict[str, Any]") -> None:
    """Takes calls until the server hangs up. An interrupt reaches only the code."""
    def ignore(_number: int, _frame: object) -> None:
        pass

    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    own_process = os.getpid()
    while True:
        status, before = 0, set_variables(request.get("env", {}))
        try:
            try:
                _signal.signal(_signal.SIGINT, _signal.default_int_handler)
                line.send("started")
                os.chdir(request.get("folder", "."))
                cells.execute(request["code"], "<cell %d>" % request["count"])
            finally:
                _signal.signal(_signal.SIGINT, ignore)
        except BaseException as error:
            _signal.signal(_signal.SIGINT, ignore)
            status = cells.report(error) if os.getpid() == own_process else exit_status(error)
        if os.getpid() != own_process:
            flush()
            os._exit(status)
        set_variables(before)
        line.send("done", line.err, status=status)
        line.send("done", status=status)
        request = line.receive()


def run_once(cells: Cells, code: str) -> None:
    try:
        cells.execute(code, "<cell 1>")
    except SystemExit:
        show_figures()
        raise
    except BaseException as error:
        sys.exit(cells.report(error))


def run_script(names: "dict[str, Any]", code: str) -> None:
    """The file is in memory, so that it is no change to the sandbox."""
    import atexit
    folder = "/dev/shm" if os.access("/dev/shm", os.W_OK) else "/tmp"
    path = sys.argv[0] = names["__file__"] = "%s/main_%s.py" % (folder, line.mark[-8:].decode())
    with open(path, "w") as file:
        file.write(code)
    atexit.register(lambda pid: pid == os.getpid() and attempt(os.unlink, path), os.getpid())
    sys.path[:len(OWN_FOLDER)] = [os.getcwd()] * len(OWN_FOLDER)
    try:
        exec(compile(code.encode(), path, "exec"), names)
    except SystemExit:
        raise
    except BaseException as error:
        sys.excepthook(type(error), without_driver(error), error.__traceback__)
        sys.exit(exit_status(error))


def write_files(files: "dict[str, str]") -> None:
    for path, content in files.items():
        try:
            os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
            with open(path, "wb") as file:
                file.write(binascii.a2b_base64(content))
        except OSError as error:
            sys.exit("forkpen: cannot write %s: %s" % (path, error.strerror))


def send_file(path: str) -> None:
    if os.path.isfile(path):
        with open(path, "rb") as file:
            line.send("file", path=path, content=base64(file.read(16 << 20)))


def fetch_afterwards(paths: "list[str]") -> None:
    """Returns in a child, so that the files are sent however the code ends."""
    child = os.fork()
    if child == 0:
        return
    status = os.waitpid(child, 0)[1]
    for path in paths:
        attempt(send_file, path)
    if os.WIFSIGNALED(status):
        attempt(_signal.signal, os.WTERMSIG(status), _signal.SIG_DFL)
        os.kill(os.getpid(), os.WTERMSIG(status))
    os._exit(os.WEXITSTATUS(status))


def make_way_for_project() -> None:
    """Forgets the modules that were imported ahead and that the folder has its own of."""
    entries = attempt(os.listdir, ".") or ()
    own = {entry[:-3] for entry in entries if entry.endswith(".py")}
    own.update(entry for entry in entries
               if entry in sys.modules and os.path.exists(entry + "/__init__.py"))
    own -= START_MODULES.union(sys.builtin_module_names)
    for name in list(sys.modules) if own and OWN_FOLDER else ():
        if name.partition(".")[0] in own:
            del sys.modules[name]
    sys.path[:0] = OWN_FOLDER


def main(is_warm: bool = False) -> None:
    global line
    line = Line()
    request = line.receive()
    if is_warm:
        line.send("warm")
    write_files(request.get("files", {}))
    if request.get("fetch_files"):
        fetch_afterwards(request["fetch_files"])
    make_way_for_project()
    sys.modules["__main__"] = type(sys)("__main__")
    names = vars(sys.modules["__main__"])
    names["__builtins__"] = builtins
    if request["stays"]:
        serve(Cells(names), request)
    line.send("started")
    if request.get("as_script"):
        run_script(names, request["code"])
    else:
        run_once(Cells(names), request["code"])


if len(sys.argv) > 1:
    exec(sys.argv.pop(), {})  # warm.py
else:
    main()
