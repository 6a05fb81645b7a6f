"""A Python that stays on a node between tasks, and forks for each. `warm.rs` is its other half.

Standard input is a listening socket. A request is one line of JSON. The answer is the line `stale`,
`unknown` or `ready`; after `ready` come the module's arguments, and then its exit status goes back.

Only the standard library and Ansible's `module_utils.basic` are ever imported before the fork, and
no task's arguments are read there. This file must run on Python 3.6.
"""

import atexit
import gc
import importlib
import importlib.machinery
import importlib.util
import json
import os
import platform
import re
import select
import shutil
import signal
import site
import socket
import sys
import tempfile
import threading
import time
import types
import zipfile

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

IDLE_SECONDS = 60
POLL_SECONDS = 0.2
# How long a module has to clean up after SIGTERM.
GRACE_SECONDS = 1
IMPORT = re.compile(rb"^ {0,4}(?:import|from) ([\w.]+)", re.MULTILINE)


class Archive:
    """A module's zip, as an importer that compiles each file once."""

    def __init__(self, path: str) -> None:
        # A file with no name, which nothing has to remove.
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        tempfile.tempdir = None
        with open(path, "rb") as source:
            shutil.copyfileobj(source, self.file)
        self.file.flush()
        with zipfile.ZipFile(self.file) as contents:
            self.members = {name: contents.read(name) for name in contents.namelist()}
        self.path = f"/proc/{os.getpid()}/fd/{self.file.fileno()}"
        self.compiled: dict[str, types.CodeType] = {}
        self.uses = 0

    def member(self, name: str) -> str:
        stem = name.replace(".", "/")
        found = (file for file in (stem + "/__init__.py", stem + ".py") if file in self.members)
        return next(found, "")

    def code(self, member: str) -> types.CodeType:
        if member not in self.compiled:
            source = self.members[member]
            self.compiled[member] = compile(source, member, "exec", dont_inherit=True)
        return self.compiled[member]

    def find_spec(self, name: str, *_: object) -> "importlib.machinery.ModuleSpec | None":
        if not self.member(name):
            return None
        loader: Any = self
        return importlib.util.spec_from_loader(name, loader)

    def create_module(self, _: object) -> None:
        return None

    def exec_module(self, module: types.ModuleType) -> None:
        exec(self.get_code(module.__name__), vars(module))

    def get_code(self, name: str) -> types.CodeType:
        return self.code(self.member(name))

    def get_source(self, name: str) -> str:
        return importlib.util.decode_source(self.members[self.member(name)])

    def get_filename(self, name: str) -> str:
        return self.path + "/" + self.member(name)

    def is_package(self, name: str) -> bool:
        return self.member(name).endswith("/__init__.py")

    def get_data(self, path: str) -> bytes:
        member = re.sub(r"^/proc/\d+/fd/\d+/", "", os.path.normpath(path))
        if member not in self.members:
            raise FileNotFoundError(path)
        return self.members[member]

    def warm_up(self) -> None:
        """Compiles every file, and imports what they take from the standard library."""
        for member, source in self.members.items():
            if member.endswith(".py"):
                # A fault is the module's to meet and report, if it comes to that file at all.
                try:
                    written = {name.decode() for name in IMPORT.findall(source)}
                    # Prose in a string may look like an import, but is not among the code's names.
                    for name in filter(is_standard, written & set(self.code(member).co_names)):
                        importlib.import_module(name)
                except Exception:
                    continue
        freeze()

    def take_over(self) -> None:
        """Makes this the archive that modules are imported from."""
        importer: Any = self
        others = [finder for finder in sys.meta_path if not isinstance(finder, Archive)]
        sys.meta_path[:] = [importer] + others
        sys.path[0] = self.path
        for name, module in list(sys.modules.items()):
            if self.is_package(name) and hasattr(module, "__path__"):
                rest = list(module.__path__)[1:]
                module.__path__ = [os.path.dirname(self.get_filename(name))] + rest


def freeze() -> None:
    """Hides the objects so far from the collector, whose visit would copy their pages in a fork."""
    if hasattr(gc, "freeze"):
        gc.freeze()


def is_standard(name: str) -> bool:
    top = name.partition(".")[0]
    spec = importlib.util.find_spec(top) if top and top not in sys.modules else None
    origin = spec.origin if spec else getattr(sys.modules.get(top), "__file__", None)
    library = os.path.dirname(os.__file__) + "/"
    return bool(origin and origin.startswith(library) and "-packages/" not in origin)


def installation() -> "list[object]":
    """What changes when a task upgrades this Python or installs something for it."""
    folders = sys.path[1:] + site.getsitepackages() + [site.getusersitepackages()]
    present = [os.stat(path) for path in [sys.executable] + folders if os.path.exists(path)]
    return [(status.st_ino, status.st_mtime_ns) for status in present]


class Server:
    def __init__(self, address: str, agent: str) -> None:
        self.address, self.agent = address, agent
        self.listener = socket.socket(socket.AF_UNIX, fileno=os.dup(0))
        redirect(0, os.devnull, os.O_RDONLY)
        self.identity = os.stat(address).st_ino
        self.installation = installation()
        self.archives: dict[str, Archive] = {}
        self.setting = ""
        # The sources of what has been imported from the first archive.
        self.imported: dict[str, bytes] = {}

    def has_address(self) -> bool:
        try:
            return os.stat(self.address).st_ino == self.identity
        except OSError:
            return False

    def accept(self) -> socket.socket:
        deadline = time.monotonic() + IDLE_SECONDS
        while not select.select([self.listener], [], [], POLL_SECONDS)[0]:
            if not self.has_address():
                os._exit(0)
            if time.monotonic() > deadline or not os.path.exists("/proc/" + self.agent):
                os.unlink(self.address)
                os._exit(0)
        return self.listener.accept()[0]

    def archive_for(self, request: "dict[str, Any]") -> "Archive | None":
        file = os.path.join(request["folder"], "module.zip")
        if request["digest"] not in self.archives and os.path.exists(file):
            self.archives[request["digest"]] = Archive(file)
        archive = self.archives.get(request["digest"])
        if archive and not self.imported:
            archive.take_over()
            importlib.import_module("ansible.module_utils.basic")
            members = filter(None, map(archive.member, set(sys.modules) - {"__main__"}))
            self.imported = {member: archive.members[member] for member in members}
        return archive

    def suits(self, archive: Archive) -> bool:
        return all(archive.members.get(name, own) == own for name, own in self.imported.items())

    def serve(self) -> "tuple[socket.socket, Archive, dict[str, Any]]":
        """Returns only in a new process, which is to see one task through."""
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        while True:
            connection = self.accept()
            with connection.makefile("rb") as stream:
                line = stream.readline()
            if not line.endswith(b"\n"):
                continue
            request = json.loads(line.decode())
            self.setting = self.setting or request["setting"]
            is_current = request["setting"] == self.setting and installation() == self.installation
            archive = self.archive_for(request) if is_current else None
            if archive and self.suits(archive):
                archive.uses += 1
                # Most modules are used once, and would not repay it.
                if archive.uses == 2:
                    archive.warm_up()
                sys.stdout.flush()
                if os.fork() == 0:
                    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                    self.listener.close()
                    return connection, archive, request
            else:
                connection.sendall(b"unknown\n" if is_current and not archive else b"stale\n")
            connection.close()


def redirect(descriptor: int, path: str, flags: int) -> None:
    opened = os.open(path, flags, 0o600)
    os.dup2(opened, descriptor)
    os.close(opened)


def watch(module: int, connection: socket.socket) -> "NoReturn":
    """Reports how the module ended. If the job goes first, the module is ended too."""
    reader, writer = os.pipe2(os.O_NONBLOCK)
    signal.set_wakeup_fd(writer)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    while True:
        ended, status = os.waitpid(module, os.WNOHANG)
        if ended:
            code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
            connection.sendall(b"%d\n" % code)
            os._exit(0)
        if connection.fileno() in select.select([connection.fileno(), reader], [], [])[0]:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            os.killpg(0, signal.SIGTERM)
            time.sleep(GRACE_SECONDS)
            os.killpg(0, signal.SIGKILL)
        os.read(reader, 1)


def can_leave_at_once(inherited: "set[str]") -> bool:
    """Runs the exit handlers, and says whether nothing else of the module's has work at exit."""
    imported = [sys.modules[name] for name in set(sys.modules) - inherited]
    has_native_code = any(str(getattr(it, "__file__", "")).endswith(".so") for it in imported)
    has_own_streams = sys.stdout is not sys.__stdout__ or sys.stderr is not sys.__stderr__
    if has_native_code or has_own_streams or threading.active_count() > 1:
        return False
    atexit._run_exitfuncs()
    gc.collect()
    return not any(hasattr(kind, "__del__") for kind in set(map(type, gc.get_objects())))


def exit_status_of(archive: Archive) -> "str | int | None":
    try:
        exec(archive.code("__main__.py"), {"__file__": archive.path + "/__main__.py"})
    except SystemExit as ending:
        return ending.code
    return None


def run(archive: Archive) -> "NoReturn":
    """Python's own exit takes longer than most modules, so it is left out where it does nothing."""
    inherited = set(sys.modules)
    freeze()
    try:
        status = exit_status_of(archive)
        if isinstance(status, int) and can_leave_at_once(inherited):
            for stream in (sys.stdout, sys.stderr):
                if not stream.closed:
                    stream.flush()
            os._exit(status)
        sys.exit(status)
    finally:
        # What the module left with a frozen object would otherwise never be finalised.
        if hasattr(gc, "unfreeze"):
            gc.unfreeze()


def main() -> None:
    connection, archive, request = Server(*sys.argv[1:]).serve()
    os.setsid()
    # The server may be gone before this task is.
    archive.path = f"/proc/{os.getpid()}/fd/{archive.file.fileno()}"
    connection.sendall(b"ready\n")
    with connection.makefile("rb") as stream:
        arguments = stream.read(request["size"])
    if len(arguments) < request["size"]:
        os._exit(1)
    reader, writer = os.pipe()
    module = os.fork()
    if module:
        os.close(reader)
        try:
            with open(writer, "wb") as pipe:
                pipe.write(arguments)
        finally:
            watch(module, connection)
    connection.close()
    os.dup2(reader, 0)
    os.close(reader)
    os.close(writer)
    for descriptor, name in ((1, "stdout"), (2, "stderr")):
        redirect(descriptor, os.path.join(request["folder"], name), os.O_WRONLY | os.O_APPEND)
    # An earlier task may have changed the time zone, the host's name or what there is to import.
    time.tzset()
    vars(platform)["_uname_cache"] = None
    importlib.invalidate_caches()
    archive.take_over()
    sys.argv[:] = [archive.path]
    run(archive)


main()
