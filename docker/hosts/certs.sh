# shellcheck shell=sh
# Certificates only, both ways: it has no authorized_keys, and no known_hosts lists its key.
add_accounts ops
make_host_key

ssh-keygen -q -t ed25519 -N '' -C authority -f /etc/ssh/authority
publish authority </etc/ssh/authority.pub
ssh-keygen -q -s /etc/ssh/authority -I certs -h -n certs /etc/ssh/ssh_host_ed25519_key.pub
published dev@laptop >/etc/ssh/dev.pub
ssh-keygen -q -s /etc/ssh/authority -I dev -n ops /etc/ssh/dev.pub
publish dev@laptop-cert </etc/ssh/dev-cert.pub

start_sshd 'TrustedUserCAKeys /etc/ssh/authority.pub' \
    'HostCertificate /etc/ssh/ssh_host_ed25519_key-cert.pub'
