#!/bin/sh
# Detaches sidecar.sh from the terminal, and passes on its one line. Runs in a subshell of the
# process that is about to become the user's shell.
#
# usage: launch.sh SIDECAR_SH CLIENT_KEY PORTS
search=$PATH
PATH=/usr/sbin:/usr/bin:/sbin:/bin:/run/current-system/sw/bin
if command -v setsid >/dev/null; then
    # The second setsid finds itself a group leader and forks, which BusyBox has no option for.
    printf %s "$1" |
        env -i PATH="$PATH" setsid setsid /bin/sh -c '. /dev/stdin' hopline-sidecar \
            $$ "$search" "$2" "$3" 2>/dev/null | {
        read -r line
        printf '%s\n' "$line"
    }
else
    echo 'failed this host has no setsid'
fi
