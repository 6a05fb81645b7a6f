"""What the benchmarks share: the hosts of `fleet`, and timing a command."""

import os
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

BENCH = Path(__file__).resolve().parent
FLEET = Path(os.environ["FLEET"])
INVENTORY = FLEET / "inventory.ini"
ADDRESSES = re.findall(r"ansible_host=(\S+)", INVENTORY.read_text())
LOG = FLEET / "log"
# OpenSSH's default key exchange costs more than all the rest of a login, and would flatter muster.
SSH_OPTIONS = f"-F {FLEET}/ssh_config -o KexAlgorithms=curve25519-sha256"
# A command that is quicker than this is too noisy to time once. Its runs together last as long,
# since a virtual machine's speed changes from one second to the next.
QUICK_SECONDS = 8
REPEATS = 5

Figures = dict[str, float]


def for_each_host(command: str, *arguments: str) -> list[str]:
    """A shell command to run once a host, all at once, with HOST for its address."""
    script = f'printf "%s\\n" {" ".join(ADDRESSES)} | xargs -P 100 -I HOST {command}'
    return ["sh", "-c", script, "-", *arguments]


def on_all_hosts(command: str) -> list[str]:
    return for_each_host(f'ssh -n {SSH_OPTIONS} HOST "$1"', command)


def muster_run(muster: str, playbook: Path, *flags: str, inventory: Path = INVENTORY) -> list[str]:
    command = [muster, "run", str(playbook), "-i", str(inventory), *flags]
    return ["env", f"XDG_STATE_HOME={FLEET}/state", *command]


def in_checkout(checkout: str, peers: str) -> list[str]:
    """The start of a command that runs in someone's project with the peers' Python."""
    return ["env", "-C", checkout, f"PATH={peers}/bin:/usr/bin:/bin", "PYTHONDONTWRITEBYTECODE=1"]


def bytes_carried() -> int:
    return int(Path("/proc/net/dev").read_text().split("lo:")[1].split()[0])


def measure(command: list[str]) -> Figures:
    """Wall and CPU seconds, the largest process's MiB, and the bytes on the network."""
    started, carried = time.monotonic(), bytes_carried()
    with LOG.open("wb") as sink:
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=sink, stderr=sink)
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{LOG.read_text()[-2000:]}\n{' '.join(command)[:200]} failed")
    return {
        "wall": round(time.monotonic() - started, 3),
        "cpu": round(usage.ru_utime + usage.ru_stime, 3),
        "mib": usage.ru_maxrss // 1024,
        "bytes": bytes_carried() - carried,
    }


def is_enough(walls: list[float]) -> bool:
    return sum(walls) >= QUICK_SECONDS and (len(walls) >= REPEATS or walls[0] >= QUICK_SECONDS)


def typical(command: list[str], before_each: str | None = None) -> Figures:
    """The median of several runs of a quick command, or one run of a slow one."""
    runs: list[Figures] = []
    while not is_enough([run["wall"] for run in runs]):
        if before_each:
            subprocess.run(on_all_hosts(before_each), check=True)
        runs.append(measure(command))
    return {name: statistics.median(run[name] for run in runs) for name in runs[0]}
