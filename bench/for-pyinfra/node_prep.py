"""workload/node-prep.yml as a pyinfra user would write it. It must leave the same files."""

import os
from io import StringIO
from pathlib import Path

from pyinfra import host, inventory
from pyinfra.facts.files import File
from pyinfra.facts.server import Hostname, Kernel
from pyinfra.operations import files, server
from pyinfra.operations.util import any_changed

WORKLOAD = Path(os.environ["WORKLOAD"])
ROOT = "/srv/node"
ETC = f"{ROOT}/etc"
VERSION = "1.34.3"
COMPONENTS = ["kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy"]
IMAGES = [f"registry.example/{component}:v{VERSION}" for component in COMPONENTS]
SYSCTLS = {
    "net.ipv4.ip_forward": 1,
    "net.bridge.bridge-nf-call-iptables": 1,
    "net.bridge.bridge-nf-call-ip6tables": 1,
    "net.core.somaxconn": 32768,
    "fs.inotify.max_user_watches": 524288,
    "vm.max_map_count": 262144,
    "vm.swappiness": 0,
    "net.ipv4.ip_local_reserved_ports": "30000-32767",
}
CONFIGURATIONS = [
    "kubernetes/kubelet.yaml",
    "kubernetes/kubeadm.yaml",
    "containerd/config.yaml",
    "units/kubelet.yaml",
]
NODES = [(node.data.ssh_hostname, node.name) for node in inventory.get_group("nodes")]


def configuration(name: str) -> StringIO:
    lines = [f"file: {name}", f"node: {host.name}", f"hostname: {host.get_fact(Hostname)}"]
    lines += [f"address: {host.data.ssh_hostname}", f"version: v{VERSION}", "images:"]
    lines += [f"  - {image}" for image in IMAGES]
    lines += ["endpoints: " + ",".join(address for address, _ in NODES[:3])]
    return StringIO("\n".join(lines) + "\n")


assert host.get_fact(Kernel) == "Linux"
for folder in ["bin", "etc", "etc/kubernetes", "etc/containerd", "etc/units", "log"]:
    files.directory(path=f"{ROOT}/{folder}", mode="755")
tuned = [
    files.line(path=f"{ETC}/sysctl.conf", line=f"^{key} =.*", replace=f"{key} = {value}")
    for key, value in SYSCTLS.items()
]
files.block(
    path=f"{ETC}/hosts",
    content=[f"{address} {name}" for address, name in NODES],
    marker="# {mark} ANSIBLE MANAGED BLOCK",
)
files.file(path=f"{ETC}/hosts", mode="644")
configured = [
    files.put(src=configuration(name), dest=f"{ETC}/{name}", mode="644") for name in CONFIGURATIONS
]
files.put(src=str(WORKLOAD / "files/probe"), dest=f"{ROOT}/bin/probe", mode="755")
files.put(src=StringIO("\n".join(IMAGES) + "\n"), dest=f"{ETC}/images", mode="644")
files.link(path=f"{ROOT}/bin/health", target=f"{ROOT}/bin/probe")
assert not host.get_fact(File, path=f"{ETC}/kubernetes/admin.conf")
server.shell(commands=f"test $({ROOT}/bin/health) = healthy")
server.shell(commands=f"test $(grep -c = {ETC}/sysctl.conf) = {len(SYSCTLS)}")
server.shell(commands=f"test \"$(xargs <{ETC}/images)\" = '{' '.join(IMAGES)}'")
server.shell(commands=f"echo reload >> {ROOT}/log/events", _if=any_changed(*tuned))
server.shell(commands=f"echo restart >> {ROOT}/log/events", _if=any_changed(*configured))
