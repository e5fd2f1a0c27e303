# shellcheck shell=sh disable=SC2154,SC2086
# Sends $signal to the foreground process group of the terminal of process $pid.
if [ -e /proc/self/stat ]; then
    # The name in the middle may hold any byte, a newline included.
    while read -r rest; do line=$rest; done <"/proc/$pid/stat" || exit
    set -- ${line##*) }
    group=$6
else
    group=$(($(ps -o tpgid= -p "$pid")))
fi
# To `kill`, the groups 0 and 1 mean its own and every process.
if ! [ "$group" -gt 1 ]; then
    echo 'the terminal has no foreground process' >&2
    exit 1
fi
kill "-$signal" "-$group"
