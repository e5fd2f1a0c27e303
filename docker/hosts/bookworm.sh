# shellcheck shell=sh
# Debian 12: OpenSSH 9.2, and a Dropbear too old for -D. It is also the next hop from busybox and
# noforward, and can go on to either.
add_accounts ops
make_host_key
make_user_key ops
authorize ops dev@laptop ops@bastion ops@busybox ops@noforward
introduce ops ops@busybox ops@noforward
start_sshd
