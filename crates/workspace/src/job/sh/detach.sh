# shellcheck shell=sh disable=SC2154
# Runs the text that `supervisor` prints in a session of its own, and passes on its answer.
# Needs processes.sh.

# `&` would make the job ignore SIGINT. Instead the second `setsid` forks, as it must in a process
# that already leads a session.
if locate setsid; then
    set -- "$found" "$found"
elif locate perl; then
    set -- "$found" -MPOSIX -e 'exit if fork; setsid; exec @ARGV'
else
    echo "refused 127 the host has no setsid program"
    exit
fi
supervisor | "$@" /bin/sh -s hopline-job 2>/dev/null | head -n 1
