# shellcheck shell=sh
# A bastion that forbids every kind of forwarding.
add_accounts ops
make_host_key
make_user_key ops
authorize ops dev@laptop ops@bastion ops@bookworm
introduce ops ops@bookworm ops@busybox
start_sshd 'DisableForwarding yes'
