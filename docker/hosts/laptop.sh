# shellcheck shell=sh
# The user's own machine, where the tests and Hopline run as dev.
add_user dev /bin/bash 1000
allow_sudo dev
make_host_key
make_user_key dev

mkdir -p /dev/net /run/sshd
mknod -m 666 /dev/fuse c 10 229
mknod -m 666 /dev/net/tun c 10 200

# Test binaries have the checkout's path compiled in. Where the kernel can, the checkout is shown as
# dev's own, so that its modes do not matter.
mkdir -p "$CHECKOUT"
parent=$CHECKOUT
while [ -n "${parent%/*}" ]; do
    parent=${parent%/*}
    chmod o+x "$parent"
done
mount --bind -o "X-mount.idmap=$(stat -c 'u:%u:1000:1 g:%g:1000:1' /mnt/checkout)" /mnt/checkout "$CHECKOUT" ||
    mount --bind /mnt/checkout "$CHECKOUT"
ln -s "$CHECKOUT/target/debug/hopline" /usr/local/bin/hopline

introduce dev ops@bastion ops@bookworm ops@busybox ops@mfa ops@noforward
published dev@laptop-cert | append_ssh_file dev certs-cert.pub
echo "@cert-authority certs,[certs]:* $(published authority)" | append_ssh_file dev known_hosts
printf '%s\n' 'Host certs' '    User ops' '    CertificateFile ~/.ssh/certs-cert.pub' | append_ssh_file dev config
