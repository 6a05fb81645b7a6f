"""What is wrong with one case's results."""

from __future__ import annotations

import difflib
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

from cases import RUNS, Case

Results = dict[str, dict[str, Any]]

# Each runner's own remarks, and copies of other fields. Diffs are compared by what they show.
UNCOMPARED = {
    "invocation",
    "warnings",
    "deprecations",
    "exception",
    "diff",
    "stdout_lines",
    "stderr_lines",
}


def text_difference(label: str, expected: str, found: str) -> Iterator[str]:
    if expected.rstrip("\n") != found.rstrip("\n"):
        lines = difflib.unified_diff(expected.splitlines(), found.splitlines(), lineterm="", n=1)
        yield "\n      ".join([label, *list(lines)[2:40]])


def alone(case: Case, ours: Results) -> Iterator[str]:
    """Check mode changes nothing and predicts; the change is made; a second run finds it made."""
    before, checked, applied, settled = (
        ours[step]["stdout"] for step in ("before", "checked", "applied", "settled")
    )
    yield from text_difference("check mode changed the state", before, checked)
    if touched := ours["checked"].get("stderr", "").split():
        yield f"check mode touched {' '.join(touched[:10])}"
    said = f"{applied}\n{ours['apply'].get('msg', '')}"
    yield from (
        f"neither the state nor the message has: {text}\n{said}"
        for text in case.shows
        if text not in said
    )

    if case.expect == "fails":
        if not ours["apply"].get("failed"):
            yield "it did not fail"
        yield from text_difference("the failure changed the state", before, applied)
        return
    does_change = case.expect != "nothing"
    predicts = case.expect not in ("unpredicted", "runs")
    repeats = case.expect in ("always", "runs")
    for run, changed in zip(RUNS, (does_change, does_change, repeats), strict=True):
        if ours[run].get("failed"):
            yield f"{run} failed: {ours[run].get('msg')}"
        elif ours[run]["changed"] != changed and (run != "check" or predicts):
            yield f"{run} reported changed={not changed}"
    if not does_change:
        yield from text_difference("the state changed", before, applied)
    elif before == applied and not repeats:
        yield "the state is as it was"
    if not repeats:
        yield from text_difference("the second run changed the state", applied, settled)


def names(path: str, patterns: list[str] | dict[str, str], run: str) -> bool:
    return any(
        fnmatchcase(spelling, pattern)
        for pattern in patterns
        for spelling in (path, f"{run}:{path}")
    )


def identity(item: Any) -> str:
    return str(item.get("mount", item.get("path", item)) if isinstance(item, dict) else item)


def fields(case: Case, run: str, path: str, theirs: Any, ours: Any) -> Iterator[str]:
    """muster may return more than Ansible, but not less and nothing else."""
    if names(path, case.varies, run):
        return
    if isinstance(theirs, dict) and isinstance(ours, dict):
        for key, value in theirs.items():
            inner = f"{path}.{key}".lstrip(".")
            if inner in UNCOMPARED or names(inner, case.differs, run):
                continue
            if key in ours:
                yield from fields(case, run, inner, value, ours[key])
            else:
                yield f"{run}: {inner} is missing; Ansible has {value!r:.200}"
    elif isinstance(theirs, list) and isinstance(ours, list) and len(theirs) == len(ours):
        if names(path, case.unordered, run):
            theirs, ours = (sorted(items, key=identity) for items in (theirs, ours))
        for index, pair in enumerate(zip(theirs, ours, strict=True)):
            yield from fields(case, run, f"{path}.{index}", *pair)
    elif theirs != ours or type(theirs) is not type(ours):
        yield f"{run}: {path} is {ours!r:.300}; Ansible has {theirs!r:.300}"


def shown_diffs(result: dict[str, Any]) -> list[tuple[Any, Any]]:
    diffs = result.get("diff") or []
    diffs = [diffs] if isinstance(diffs, dict) else diffs
    pairs = [
        (diff.get("before") or "", diff.get("after") or diff.get("prepared", "")) for diff in diffs
    ]
    return [pair for pair in pairs if pair[0] != pair[1] and result.get("changed")]


def against_twin(case: Case, ours: Results, theirs: Results) -> Iterator[str]:
    if "state" not in case.differs:
        yield from text_difference(
            "the state differs from Ansible's",
            theirs["applied"]["stdout"],
            ours["applied"]["stdout"],
        )
    for run in RUNS:
        yield from fields(case, run, "", theirs[run], ours[run])
        expected, found = shown_diffs(theirs[run]), shown_diffs(ours[run])
        if expected and not names("diff", case.differs, run):
            is_alike = bool(found) if names("diff", case.varies, run) else found == expected
            if not is_alike:
                yield f"{run}: the diff is {found!r:.400}; Ansible has {expected!r:.400}"


def problems(case: Case, ours: Results, theirs: Results) -> list[str]:
    broken = [
        f"a script failed on {whose} node: {result.get('stderr') or result.get('msg')}"
        for whose, results in (("muster's", ours), ("Ansible's", theirs))
        for step, result in results.items()
        if step not in RUNS and result.get("failed")
    ]
    return broken[:2] or [*alone(case, ours), *(against_twin(case, ours, theirs) if theirs else [])]
