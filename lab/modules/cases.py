"""Files of cases, and the playbook that takes a node through one."""

from __future__ import annotations

import base64
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import yaml  # type: ignore[import-untyped, unused-ignore]

EXPECTATIONS = ("changes", "nothing", "unpredicted", "always", "runs", "fails")
RUNS = ("check", "apply", "again")
RELEASES = ("trixie", "forky")

# What every `given` and `state` script may call.
PRELUDE = r"""
show() {
    for top; do
        [ -e "$top" ] || [ -L "$top" ] || { echo "$top is absent"; continue; }
        find "$top" -name .git -prune -o -printf '%p\t%y %m %u:%g %l\n' | sort | while IFS='	' read -r path facts; do
            echo "$path $facts"
            case $facts in f*) cat -A "$path" | head -n 200; echo ;; esac
        done
    done
}
export LC_ALL=C
cd /
"""
# Whatever a module governs, nothing in these may change during a check.
WATCHED = (
    "find /etc /home /opt /srv /usr/local /usr/sbin /var/lib/apt /var/lib/dpkg /var/spool"
    " -xdev -ignore_readdir_race"
)
# An overlay stamps a folder when it is first looked at, so that look comes first.
START_WATCHING = f"{WATCHED} >/dev/null; touch /run/checked; sleep 0.02"
TOUCHED = f"{WATCHED} -cnewer /run/checked >&2"


@dataclass(frozen=True)
class Case:
    name: str
    task: dict[str, Any]
    given: str
    state: str
    expect: str
    varies: list[str]
    unordered: list[str]
    differs: dict[str, str]
    # Why Ansible cannot run this case in the lab, if it cannot.
    no_twin: str
    # What `state` must print afterwards, and the failure must say.
    shows: list[str]


@dataclass(frozen=True)
class Suite:
    name: str
    # Whether muster's node needs Python too, as dnf and pip themselves do.
    needs_python: bool
    given: str
    variables: dict[str, Any]
    cases: list[Case]


def only_known(entry: dict[str, Any], known: set[str], where: str) -> None:
    if unknown := set(entry) - known:
        raise SystemExit(f"{where}: unknown keys: {', '.join(sorted(unknown))}")


def on_release(entry: dict[str, Any], release: str) -> dict[str, Any]:
    """A file or a case, with the keys that it has under this release's name in place of its own."""
    common = {key: value for key, value in entry.items() if key not in RELEASES}
    own: dict[str, Any] = entry.get(release, {})
    return common | own


def read_suite(path: Path, release: str) -> Suite:
    suite = on_release(yaml.safe_load(path.read_text()), release)
    shared = {"given", "state", "varies", "unordered", "differs", "no_twin"}
    only_known(suite, shared | {"needs_python", "vars", "cases"}, str(path))
    cases = []
    for entry in (on_release(entry, release) for entry in suite["cases"]):
        where = f"{path}: {entry['name']}"
        only_known(entry, shared | {"name", "task", "expect", "shows"}, where)
        case = Case(
            name=entry["name"],
            task=entry["task"],
            given=entry.get("given", ""),
            state=entry.get("state", suite.get("state", "")),
            expect=entry.get("expect", "changes"),
            varies=suite.get("varies", []) + entry.get("varies", []),
            unordered=suite.get("unordered", []) + entry.get("unordered", []),
            differs=suite.get("differs", {}) | entry.get("differs", {}),
            no_twin=entry.get("no_twin", suite.get("no_twin", "")),
            shows=entry.get("shows", []),
        )
        if case.expect not in EXPECTATIONS:
            raise SystemExit(f"{where}: expect is one of {', '.join(EXPECTATIONS)}")
        if case.no_twin and not case.shows:
            raise SystemExit(f"{where}: without a twin, `shows` must say what is right")
        cases.append(case)
    needs_python, given = suite.get("needs_python", False), suite.get("given", "")
    return Suite(path.stem, needs_python, given, suite.get("vars", {}), cases)


def script_task(module: str, variable: str, *parts: str) -> dict[str, Any]:
    encoded = base64.b64encode("\n".join([PRELUDE, *parts]).encode()).decode()
    return {module: f'sh -ec "$(echo {encoded} | base64 -d)"', "register": variable}


def playbook(suite: Suite, results: Path, *, is_twin: bool) -> list[dict[str, Any]]:
    """A play that leaves every step's result in one JSON file, under `STEP_INDEX`."""
    # Under Ansible, `raw` is several times quicker than a module.
    script = partial(script_task, "raw" if is_twin else "shell")
    tasks = [script("given_all", suite.given)]
    for index, case in enumerate(suite.cases):
        if is_twin and case.no_twin:
            continue
        check, apply, again = (
            {"name": f"{case.name} ({run})", **case.task, "register": f"{run}_{index}"}
            for run in RUNS
        )
        tasks += [
            script(f"before_{index}", f"(\n{case.given}\n:) >&2", case.state, START_WATCHING),
            check | {"check_mode": True},
            script(f"checked_{index}", TOUCHED, case.state),
            apply,
            script(f"applied_{index}", case.state),
            again,
            script(f"settled_{index}", case.state),
        ]
    entries = ", ".join(f"'{task['register']}': {task['register']}" for task in tasks)
    record = {"copy": {"content": f"{{{{ {{{entries}}} | to_json }}}}", "dest": str(results)}}
    steps = {"block": tasks, "ignore_errors": True, "diff": True}
    return [
        {
            "hosts": "all",
            "gather_facts": False,
            "vars": suite.variables,
            "tasks": [steps, record | {"delegate_to": "localhost"}],
        }
    ]
