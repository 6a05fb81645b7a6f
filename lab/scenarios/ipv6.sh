# shellcheck shell=bash
# One dual-stack node, IPv6 first, takes its addresses from its default routes.

serve 1.34.3
up cp1
on cp1 'ip address add fd77::11/64 dev eth0 nodad && ip -6 route add default via fd77::1'
play 0 install.yml --limit cp1 -e kube_network_plugin=none \
    -e kube_pod_subnet=fd44::/56,10.244.0.0/16 -e kube_service_subnet=fd96::/112,10.96.0.0/12
same "the endpoint" 'https://[fd77::11]:6443' "$(kc config view -o 'jsonpath={.clusters[0].cluster.server}')"
same "the node's addresses" "fd77::11 $(node_address cp1)" \
    "$(kc get node cp1 -o 'jsonpath={.status.addresses[?(@.type == "InternalIP")].address}')"
same "IPv6 forwarding" 1 "$(on cp1 sysctl -n net.ipv6.conf.all.forwarding)"
