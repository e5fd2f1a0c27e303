# shellcheck shell=sh
# An appliance: Dropbear and BusyBox. Its `ssh` is Dropbear's client.
add_accounts ops /bin/sh

# make_dropbear_key FILE NAME
make_dropbear_key() {
    dropbearkey -t ed25519 -f "$1" | grep '^ssh-' | cut -d' ' -f1,2 | publish "$2"
}
make_dropbear_key /etc/dropbear/dropbear_ed25519_host_key busybox
mkdir /home/ops/.ssh
make_dropbear_key /home/ops/.ssh/id_dropbear ops@busybox

authorize ops dev@laptop ops@bastion ops@bookworm ops@noforward
echo "bookworm $(published bookworm)" | append_ssh_file ops known_hosts
dropbear -s -E -r /etc/dropbear/dropbear_ed25519_host_key 2>/var/log/sshd.log
