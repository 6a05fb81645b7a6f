"""Asks ansible-core what lines of the corpus give.

A line is an expression, a template if it holds `{{` or `{%`, or a condition after `when: `. `␤`
stands for a newline. An answer is `{"value": ...}`, `"undefined"` or `"error"`.
"""

import datetime
import importlib
import json
import os
import subprocess
import sys
from collections.abc import Callable, Mapping, Set
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
VARIABLES, PASSWORD, FILES = HERE / "variables.yml", HERE / "vault-password", HERE / "files"
CONDITION = "when: "


def environment(native: bool) -> dict[str, str]:
    settings = {"TZ": "UTC", "ANSIBLE_DEPRECATION_WARNINGS": "0"}
    return {**os.environ, **settings, "ANSIBLE_JINJA2_NATIVE": str(native)}


def ask(python: str, lines: list[str], native: bool = False) -> list[Any]:
    """The answers of the ansible-core that this Python has."""
    done = subprocess.run(
        [python, __file__],
        input=json.dumps(lines),
        env=environment(native),
        capture_output=True,
        text=True,
    )
    if done.returncode != 0:
        sys.exit(done.stderr[-2000:])
    return [json.loads(answer) for answer in done.stdout.splitlines()]


def source_of(line: str) -> str:
    """A template, or a condition without its prefix."""
    source = line.replace("␤", "\n")
    if source.startswith(CONDITION) or "{{" in source or "{%" in source:
        return source.removeprefix(CONDITION)
    return "{{ " + source + " }}"


def plain(value: object) -> object:
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if isinstance(value, Mapping):
        return dict(value)
    return list(value) if isinstance(value, Set) else str(value)


def evaluator() -> Callable[[str], object]:
    load: Callable[[str], Any] = importlib.import_module
    load("ansible.plugins.loader").init_plugin_loader()
    template, vault = load("ansible.template"), load("ansible.parsing.vault")
    trust = getattr(template, "trust_as_template", None)
    secrets = [("default", vault.VaultSecret(PASSWORD.read_bytes().strip()))]
    loader = load("ansible.parsing.dataloader").DataLoader()
    loader.set_basedir(str(FILES))
    loader.set_vault_secrets(secrets)
    if trust:
        vault.VaultSecretsContext.initialize(vault.VaultSecretsContext(secrets))
    variables = loader.load_from_file(
        str(VARIABLES), **({"trusted_as_template": True} if trust else {})
    )

    def evaluate(line: str) -> object:
        variables["ansible_search_path"] = [str(FILES)]
        templar = template.Templar(loader=loader, variables=variables)
        source = trust(source_of(line)) if trust else source_of(line)
        if not line.startswith(CONDITION):
            return templar.template(source)
        if trust:
            return templar.evaluate_conditional(source)
        conditional = load("ansible.playbook.conditional").Conditional(loader)
        return bool(conditional._check_conditional(source, templar, variables))

    return evaluate


def answer_all() -> None:
    lines, evaluate = json.load(sys.stdin), evaluator()
    for line in lines:
        try:
            answer = json.dumps({"value": evaluate(line)}, default=plain)
        except Exception as error:  # noqa: BLE001 - any failure is an answer
            undefined = type(error).__name__ == "AnsibleUndefinedVariable"
            answer = json.dumps("undefined" if undefined else "error")
        print(answer)


if __name__ == "__main__":
    answer_all()
