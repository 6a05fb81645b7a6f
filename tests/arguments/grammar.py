"""The arguments that `compare` draws from. In them, @DIR is a trial's own folder, @URL the
loopback server, and @CLOSED a loopback port on which nothing listens."""

from __future__ import annotations

import hashlib
import random
from dataclasses import dataclass, field, replace
from typing import Any

from world import PAYLOAD

Pools = dict[str, list[Any]]

FLAG = [True, False, "yes", "no"]
PATHS = ["@DIR/a.txt", "@DIR/none", "@DIR/*.txt", "@DIR/sub", "@DIR/broken", "@DIR/[ab].*", ""]
MODES = ["0600", "0755", 0o640, "u=rw,go=", "g+w", "u=rwX,go=rX"]
SHA256, MD5 = hashlib.sha256(PAYLOAD).hexdigest(), hashlib.md5(PAYLOAD).hexdigest()

RUNNING: Pools = {
    "chdir": ["@DIR", "@DIR/sub", "@DIR/none", "@DIR/a.txt", "@DIR/to-sub", ""],
    "creates": [*PATHS, "a.txt"],
    "removes": [*PATHS, "a.txt"],
    "stdin": ["", "one", "one\ntwo\n", "é", 5, ["a"], True],
    "stdin_add_newline": FLAG,
    "strip_empty_ends": FLAG,
}
LINES = [
    *("cat", "true", "false", "pwd", "echo 'a  b' \"c\" d\\ e", "echo $PLAIN ${PLAIN} $UNSET_HERE"),
    *("printf 'a\\r\\n\\n'", "printf ' a\\vb\\fc\\n '", "echo a > @DIR/made", "echo @DIR/*.txt"),
    *("echo 'open", "echo a # b", "echo ~ a~ ~nobody", "echo a\necho b", "  echo   spaced  ", ""),
    *("sh -c 'echo out; echo err >&2; exit 3'", "sh -c 'kill -9 $$'", "no-such-program"),
    *("@DIR/a.txt", "@DIR/sub", "@DIR/run.sh x", "@DIR/plain.sh", "echo é a=b", "echo a\\"),
    *("echo ''", "touch @DIR/made", "echo a;echo b", "echo $0", "X=1 echo a", "echo ${PLAIN:-d}"),
]
ARGV = [["echo", "a b", 1, True], ["cat"], ["echo", "$PLAIN", "~"], [], "echo,a", ["no-such"]]

CLIENT: Pools = {
    "headers": [{"X-One": "a"}, {"X-Number": 5}, {"Content-Type": "text/x"}, {"User-Agent": "u"}],
    "url_username": ["user", "other"],
    "url_password": ["sesame", "wrong"],
    "force_basic_auth": FLAG,
    "http_agent": ["agent/1"],
    "force": FLAG,
    "decompress": FLAG,
    "use_proxy": FLAG,
    "unredirected_headers": [["X-One"], "authorization"],
    "timeout": [5, "5"],
    "mode": MODES,
}
URLS = [
    *(f"@URL/{path}" for path in ("file", "file", "file", "json", "bad-json", "latin", "gzip")),
    *(f"@URL/{path}" for path in ("named", "cookie", "private", "empty", "file?a=b c", "", "é")),
    *(f"@URL/status/{code}" for code in (201, 204, 304, 404, 500)),
    *(f"@URL/redirect/{code}" for code in (301, 302, 303, 307, 308)),
    *("@CLOSED/", "file://@DIR/a.txt", "file://@DIR/none", "no-scheme"),
]
DESTS = ["@DIR/new", "@DIR/new", "@DIR/a.txt", "@DIR/same", "@DIR/sub", "@DIR/sub/", "@DIR/no/new"]
ARCHIVES = [
    "t.tar",
    "t.tar.gz",
    "t.tar.bz2",
    "t.tar.xz",
    "z.zip",
    "z.zip",
    "a.txt",
    "empty",
    "none",
]

# For each module: what every trial has, and what it may have.
GRAMMAR: dict[str, tuple[Pools, Pools]] = {
    "command": (
        {"cmd": LINES},
        RUNNING | {"argv": ARGV, "expand_argument_vars": FLAG, "executable": ["/bin/bash"]},
    ),
    "shell": ({"cmd": LINES}, RUNNING | {"executable": ["/bin/bash", "bash", "@DIR/none", ""]}),
    "find": (
        {
            "paths": [
                "@DIR",
                "@DIR",
                "@DIR/",
                ["@DIR/sub", "@DIR"],
                "@DIR/sub,@DIR/none",
                "@DIR/to-sub",
            ]
        },
        {
            "patterns": ["*.txt", "a*,b*", ["*.log", "?.txt"], "[!a]*", r"^.\.(txt|log)$", "", "("],
            "excludes": ["a*", ["sub", "*.log"], r".*\.txt", ""],
            "use_regex": FLAG,
            "file_type": ["any", "directory", "file", "link"],
            "recurse": [True, True, "no"],
            "depth": [0, 1, 2, "3", -1],
            "hidden": FLAG,
            "follow": FLAG,
            "contains": ["alpha", "beta$", ".*ta", "", "^$", "alpha\\nbeta"],
            "read_whole_file": FLAG,
            "encoding": ["latin-1", "utf-8", "ascii"],
            "age": ["1d", "-1d", "100w", 0, "1D", "1x", "+1d", "1.5d"],
            "age_stamp": ["mtime", "ctime"],
            "size": [0, 1, "-11", "1k", "-1K", "11b", "1kb"],
            "mode": ["0644", "755", "u=rw,go=r", "a+x", 0o644, "bad"],
            "exact_mode": FLAG,
            "get_checksum": FLAG,
            "limit": [0, 1, 3, 100],
        },
    ),
    "unarchive": (
        {
            "src": [f"@DIR/{name}" for name in ARCHIVES]
            + ["@URL/archive.tar.gz", "@URL/status/404"],
            "dest": ["@DIR/out"] * 5 + ["@DIR/out/", "@DIR/filled", "@DIR/filled", "@DIR/none"],
            "remote_src": [True, True, False],
        },
        {
            "creates": PATHS[:2] + PATHS[3:5],
            "include": [["top/one.txt"], "top/deep/*", ["absent"]],
            "exclude": [["top/one.txt"], "*.sh", ["top/deep"], ["top/deep/"]],
            "extra_opts": [["--strip-components=1"], ["--transform", "s/top/new/"], ["-j"]],
            "keep_newer": FLAG,
            "list_files": FLAG,
            "mode": MODES,
            "io_buffer_size": [1],
        },
    ),
    "uri": (
        {"url": URLS},
        CLIENT
        | {
            "method": ["GET", "POST", "put", "HEAD", "DELETE", "PATCH", "NO WORD"],
            "body": ["text", "", {"a": 1, "b": [True, None]}, [["k", "v w"]], 5, "é", {"k": "é &"}],
            "body_format": ["json", "raw", "form-urlencoded", "JSON"],
            "status_code": [[200, 201, 204], 404, "200,302", [-1], [301, 302, 303, 304, 307, 308]],
            "return_content": [True, True, "no"],
            "follow_redirects": ["all", "none", "safe", "urllib2", True, False],
            "dest": DESTS,
            "src": ["@DIR/a.txt", "@DIR/none"],
            "remote_src": FLAG,
            "creates": PATHS[:3],
            "removes": PATHS[:3],
        },
    ),
    "get_url": (
        {"url": ["@URL/file"] * 12 + URLS, "dest": DESTS},
        CLIENT
        | {
            "checksum": [
                *(f"sha256:{SHA256}", f"sha256:{SHA256.upper()}", f"md5:{MD5}", f"sha256:{MD5}"),
                *("sha256:@URL/sums", "sha256:@URL/status/404", f"SHA256:{SHA256}", SHA256, ""),
                *(f"sha256: {SHA256} ", "sha256:xyz", f"other:{MD5}"),
            ],
            "backup": FLAG,
            "tmp_dest": ["@DIR/sub", "@DIR/none", "@DIR/a.txt"],
        },
    ),
}


@dataclass(frozen=True)
class Trial:
    module: str
    args: dict[str, Any]
    keywords: dict[str, Any] = field(default_factory=dict)
    # The second run shows whether the task is idempotent.
    runs: int = 1

    def simpler(self) -> list[Trial]:
        """Every trial that lacks one thing of this one."""
        spare = [name for name in self.args if name not in GRAMMAR[self.module][0]]
        trials = [
            replace(self, args={key: value for key, value in self.args.items() if key != name})
            for name in spare
        ]
        trials += [replace(self, keywords={})] if self.keywords else []
        return trials + ([replace(self, runs=1)] if self.runs > 1 else [])


def draw(module: str, chance: random.Random) -> Trial:
    required, optional = GRAMMAR[module]
    names = chance.sample(sorted(optional), chance.randint(0, 4))
    pools = required | {name: optional[name] for name in names}
    args = {name: chance.choice(pool) for name, pool in pools.items()}
    if "argv" in args and chance.random() < 0.8:
        args["cmd"] = None
    keywords = {"check_mode": True} if chance.random() < 0.12 else {}
    is_repeated = module in ("unarchive", "get_url") and chance.random() < 0.3
    return Trial(module, args, keywords, 2 if is_repeated else 1)
