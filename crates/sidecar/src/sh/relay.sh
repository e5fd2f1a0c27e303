#!/bin/sh
# Joins standard input and output to a port on the loopback, where the server forbids forwarding.
# What passes is the sidecar's own SSH connection, which the relay can neither read nor change.
#
# usage: relay.sh PORT
if command -v socat >/dev/null; then
    exec socat - "TCP4:127.0.0.1:$1,nodelay"
elif command -v bash >/dev/null; then
    # Only the first cat holds the output, so that either side's end of file reaches the other.
    # shellcheck disable=SC2016 # bash expands these.
    exec bash --norc -c 'exec 3<>"/dev/tcp/127.0.0.1/$0" || exit
        cat <&3 2>&- & exec >&3 2>&3; cat 2>&-; kill %1 2>&-' "$1"
elif command -v nc >/dev/null; then
    exec nc 127.0.0.1 "$1"
fi
exit 127
