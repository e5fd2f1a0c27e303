# shellcheck shell=sh
# Names the server that a switch on this host would use as its sidecar, or fails with what is missing.
PATH=/usr/sbin:/usr/bin:/sbin:/bin:/usr/local/sbin:/usr/local/bin:$PATH
if ! command -v setsid >/dev/null; then
    echo 'there is no setsid'
    exit 1
elif command -v ssh-keygen >/dev/null && command -v sshd; then
    :
elif dropbear -h 2>&1 | grep -q '^-D'; then
    command -v dropbear
else
    echo 'there is neither sshd nor a Dropbear with -D'
    exit 1
fi
