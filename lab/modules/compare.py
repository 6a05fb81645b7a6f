"""Run files of cases under muster and under Ansible, each on its own lab node, and judge the results."""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml  # type: ignore[import-untyped, unused-ignore]
from cases import Suite, playbook, read_suite
from judge import Results, problems

HERE = Path(__file__).resolve().parent
BARE_NODE, TWIN_NODE, PYTHON_NODE = "n1", "n2", "n3"
SETTINGS = {
    "ANSIBLE_PIPELINING": "true",
    "ANSIBLE_SSH_USETTY": "false",
    "ANSIBLE_NOCOLOR": "true",
}


def run(command: list[str], suite: Suite, node: str, work: Path) -> Results:
    """Every step's result, with the node's name and folder spelt alike for both runners."""
    folder = work / suite.name / node
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(HERE / "files", folder)
    results, log = folder / "results.json", folder / "log"
    play = playbook(suite, results, is_twin=node == TWIN_NODE)
    (folder / "play.yml").write_text(yaml.safe_dump(play, sort_keys=False, width=1000))
    (folder / "hosts").write_text(
        f"node ansible_host={node}.lab.test ansible_user=root ansible_python_interpreter=/usr/bin/python3\n"
    )
    with log.open("w") as output:
        subprocess.run(
            [*command, "play.yml", "-i", "hosts"],
            cwd=folder,
            env=os.environ | SETTINGS,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            check=False,
        )
    if not results.exists():
        raise SystemExit(f"{command[0]} did not finish {suite.name}:\n{log.read_text()[-3000:]}")
    loaded: Results = json.loads(
        re.sub(rf"((?<=\\n)|(?<![\w\\])){node}\b", "NODE", results.read_text())
    )
    if loaded["given_all"].get("failed"):
        raise SystemExit(
            f"{suite.name}: `given` failed on {node}: {loaded['given_all'].get('stderr')}"
        )
    return loaded


def of_case(results: Results, index: int) -> Results:
    suffix = f"_{index}"
    return {
        name.removesuffix(suffix): result
        for name, result in results.items()
        if name.endswith(suffix)
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--muster", required=True)
    parser.add_argument("--ansible", required=True, help="ansible-playbook")
    parser.add_argument(
        "--work", required=True, type=Path, help="where playbooks, logs and results go"
    )
    parser.add_argument("--suite", required=True, help="the nodes' release of Debian")
    parser.add_argument("names", nargs="*", help="files in cases/, without .yml; all by default")
    options = parser.parse_args()
    files = {path.stem: path for path in sorted((HERE / "cases").glob("*.yml"))}
    if unknown := set(options.names) - set(files):
        parser.error(f"no cases for {', '.join(sorted(unknown))}")
    suites = [read_suite(files[name], options.suite) for name in options.names or files]

    failed = 0
    for suite in suites:
        node = PYTHON_NODE if suite.needs_python else BARE_NODE
        with ThreadPoolExecutor() as pool:
            ours = pool.submit(run, [options.muster, "run"], suite, node, options.work)
            theirs = pool.submit(run, [options.ansible], suite, TWIN_NODE, options.work)
        for index, case in enumerate(suite.cases):
            found = problems(case, of_case(ours.result(), index), of_case(theirs.result(), index))
            failed += bool(found)
            print(
                f"{'FAILED' if found else 'ok'}: {suite.name}: {case.name}",
                *found,
                sep="\n    ",
                flush=True,
            )
    print(f"{sum(len(suite.cases) for suite in suites) - failed} cases passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
