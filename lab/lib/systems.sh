# shellcheck shell=bash
# Running the playbooks of lab/files/systems on one node, as `admin`.

enter_systems() {
    cp -r "$LAB_SOURCE/files/systems" "$LAB_STATE"
    cd "$LAB_STATE/systems" || exit
    echo "$1 ansible_host=$1.$LAB_DOMAIN ansible_user=admin ansible_ssh_timeout=60" >inventory
}

# everyday [ARGUMENT...]
everyday() {
    rm -f fetched
    play 0 everyday.yml "$@"
    holds "a file came back whole" cmp fetched /usr/bin/bash
}

# ask_for_a_password NODE: admin's is `secret`.
ask_for_a_password() {
    # shellcheck disable=SC2016
    on "$1" 'usermod --password "$(openssl passwd -6 secret)" admin
        printf "%s\n" "Defaults timestamp_timeout=0" "admin ALL=(ALL) ALL" >/etc/sudoers.d/admin'
}
