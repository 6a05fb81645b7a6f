"""What a trial acts on: a folder of files, and a web server on loopback."""

from __future__ import annotations

import base64
import contextlib
import gzip
import hashlib
import io
import os
import stat
import tarfile
import zipfile
from collections import defaultdict
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Literal

PAYLOAD = b"downloaded\n"
LONG_AGO = 1_600_000_000
MEMBERS = {"top/one.txt": b"one\n", "top/deep/two.sh": b"two\n", "top/with space": b""}
NOTED_HEADERS = (
    *("authorization", "cache-control", "content-type", "cookie", "if-modified-since"),
    *("user-agent", "x-number", "x-one"),
)


@cache
def tar(mode: Literal["w", "w:gz", "w:bz2", "w:xz"]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=mode) as archive:
        for name, content in ({"top": None, "top/deep": None} | MEMBERS).items():
            member = tarfile.TarInfo(name)
            member.mtime, member.size = LONG_AGO, len(content or b"")
            member.mode = 0o755 if content is None or name.endswith(".sh") else 0o644
            member.type = tarfile.DIRTYPE if content is None else tarfile.REGTYPE
            archive.addfile(member, io.BytesIO(content or b""))
    return packed.getvalue()


@cache
def zipped() -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in MEMBERS.items():
            member = zipfile.ZipInfo(name, (2020, 9, 13, 12, 26, 40))
            member.external_attr = (0o100755 if name.endswith(".sh") else 0o100644) << 16
            archive.writestr(member, content)
    return packed.getvalue()


def furnish(folder: Path, with_archives: bool) -> None:
    files = {
        "a.txt": b"alpha\nbeta\n",
        "b.log": b"beta\r\n\r\n" * 200,
        ".hidden": b"alpha",
        "empty": b"",
        "same": PAYLOAD,
        "run.sh": b'#!/bin/sh\necho ran "$@"\n',
        "plain.sh": b"echo no first line\n",
        "sub/c.txt": b"gamma\n",
        "sub/deep/latin.txt": b"caf\xe9\nalpha\n",
        "sub/.dot/d.txt": b"delta",
        "filled/top/one.txt": b"newer\n",
    }
    if with_archives:
        files |= {"t.tar": tar("w"), "t.tar.gz": tar("w:gz"), "t.tar.bz2": tar("w:bz2")}
        files |= {"t.tar.xz": tar("w:xz"), "z.zip": zipped()}
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        path.chmod(0o755 if name.endswith(".sh") else 0o644)
        if name not in ("b.log", "filled/top/one.txt"):
            os.utime(path, (LONG_AGO, LONG_AGO))
    (folder / "out").mkdir()
    (folder / "to-sub").symlink_to("sub")
    (folder / "broken").symlink_to("none")


def contents(folder: Path) -> dict[str, str]:
    """Each path with its kind, its mode and what it holds. A backup's name loses its time."""
    found = {}
    for path in folder.rglob("*"):
        mode = path.lstat().st_mode
        data = path.read_bytes().replace(bytes(folder), b"@DIR") if stat.S_ISREG(mode) else b""
        name = str(path.relative_to(folder))
        if name.endswith("~"):
            name = "backup"
        if not name.startswith("t.tar"):
            found[name] = f"{stat.filemode(mode)} {hashlib.sha1(data).hexdigest()[:8]}"
    return found


class Handler(BaseHTTPRequestHandler):
    """A path is /TRIAL/WHAT."""

    server: Server

    def answer(self) -> None:
        _, trial, what = [*self.path.split("/", 2), ""][:3]
        body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        noted = {name: self.headers[name] for name in NOTED_HEADERS if name in self.headers}
        if noted.get("if-modified-since", "2020").count("2020") == 0:
            noted["if-modified-since"] = "lately"
        self.server.requests[trial].append([self.command, what, noted, body.decode("latin-1")])
        status, headers, content = self.reply(trial, what.partition("?")[0])
        self.send_response_only(status)
        for name, value in ({"Content-Length": str(len(content))} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            # A client need not read an answer that it has no use for.
            with contextlib.suppress(ConnectionError):
                self.wfile.write(content)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def reply(self, trial: str, what: str) -> tuple[int, dict[str, str], bytes]:
        kind, _, code = what.partition("/")
        if kind == "status":
            return int(code), {}, b"" if code in ("204", "304") else b"status\n"
        if kind == "redirect":
            return int(code), {"Location": f"/{trial}/file"}, b""
        login = "Basic " + base64.b64encode(b"user:sesame").decode()
        if kind == "private" and self.headers.get("Authorization") != login:
            return 401, {"WWW-Authenticate": 'Basic realm="trial"'}, b"no\n"
        as_json = {"Content-Type": "application/json"}
        sums = f"{'0' * 64}  other\n{hashlib.sha256(PAYLOAD).hexdigest()}  ./file\n"
        headers, content = {
            "json": (as_json, b'{"a": [1, 2.5, null], "b": "\\u00e9"}'),
            "bad-json": (as_json, b"{"),
            "latin": ({"Content-Type": "text/plain; charset=iso-8859-1"}, b"caf\xe9"),
            "gzip": ({"Content-Encoding": "gzip"}, gzip.compress(PAYLOAD, mtime=0)),
            "named": ({"Content-Disposition": 'attachment; filename="given.bin"'}, PAYLOAD),
            "cookie": ({"Set-Cookie": "id=7; Path=/"}, PAYLOAD),
            "empty": ({}, b""),
            "sums": ({}, sums.encode()),
            "archive.tar.gz": ({}, tar("w:gz")),
        }.get(kind, ({"Content-Type": "text/plain"}, PAYLOAD))
        return 200, headers, content


class Server(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests: dict[str, list[Any]] = defaultdict(list)
