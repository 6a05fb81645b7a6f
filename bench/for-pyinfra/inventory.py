"""The hosts of `fleet`, for pyinfra."""

import os
import re
from pathlib import Path

_FLEET = Path(os.environ["FLEET"])
_SSH = {
    "ssh_config_file": str(_FLEET / "ssh_config"),
    "ssh_known_hosts_file": str(_FLEET / "known_hosts"),
    "ssh_port": int((_FLEET / "ssh_config").read_text().split("Port ")[1].split()[0]),
    "ssh_user": "root",
    "ssh_key": str(_FLEET / "id"),
}
_HOSTS = re.findall(r"(\S+) ansible_host=(\S+)", (_FLEET / "inventory.ini").read_text())

nodes = [(name, {"ssh_hostname": address, **_SSH}) for name, address in _HOSTS]
