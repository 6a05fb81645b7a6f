"""Runs on a node as the `__main__.py` of a module's zip. The arguments are on standard input."""

import json
import os
import runpy
import sys
import zipfile


def main() -> None:
    archive = os.path.dirname(os.path.abspath(__file__))
    with zipfile.ZipFile(archive) as contents:
        manifest = json.loads(contents.read("manifest.json").decode())

    from ansible.module_utils import basic

    basic._ANSIBLE_ARGS = sys.stdin.buffer.read()
    if manifest["profile"]:
        basic._ANSIBLE_PROFILE = manifest["profile"]
    # A module that starts itself again under another Python looks for these two.
    known = {"_module_fqn": manifest["module"], "_modlib_path": archive}
    runpy.run_module(manifest["module"], init_globals=known, run_name="__main__", alter_sys=True)
    sys.exit("the module ended without calling exit_json or fail_json")


main()
