# shellcheck shell=bash
# There is no kube-dns, and an application's Service holds the tenth address.

stage() {
    kc -n kube-system delete service kube-dns
    kc create service clusterip shop --clusterip=10.96.0.10 --tcp=80:8080
    finds 2 'BLOCKER \[dns-address-taken\] The Service default/shop holds 10.96.0.10' 'add dns-address-taken to kube_repair'
    allow dns-address-taken
}

check() {
    same "the address of kube-dns" 10.96.0.10 "$(service_address kube-dns)"
    same "the moved Service" 'shop 8080' "$(kc get service shop -o 'jsonpath={.spec.selector.app} {.spec.ports[0].targetPort}')"
    holds "it was saved" on cp1 'grep -q 10.96.0.10 /var/lib/muster/saved/*-service-default-shop.json'
}
