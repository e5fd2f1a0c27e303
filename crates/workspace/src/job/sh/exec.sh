# shellcheck shell=sh disable=SC2154
# Runs a job for as long as its caller is there. Needs processes.sh and launch.sh, `mark` (the
# secret that starts a record) and `patience` (seconds).
#
# The caller sends an empty line as a heartbeat, `stop` to end the job, or `release` once it has
# seen the job end. Silence and end of input both count as `stop`.

# Sends a record down both streams, where it also marks how far the job's output goes.
say() {
    printf '\036%s%s\n' "$mark" "$*" >&4
    printf '\036%s%s\n' "$mark" "$*" >&5
}

# Succeeds on `release`, and fails with 3 on `stop`. dash has no timed `read`.
# shellcheck disable=SC2016,SC3045
listen() {
    set -- 'do case $word in release) exit ;; stop) exit 3 ;; esac; done; exit 1'
    read -rt 1 _ </dev/null
    if [ $? = 1 ]; then
        (eval "while read -rt $patience word; $1")
    elif locate bash; then
        "$found" --norc -c "while read -rt $patience word; $1"
    else
        (eval "while word=\$(timeout $patience sh -c 'read -r w && echo \$w'); $1")
    fi
}

supervise() {
    await_start || { say refused "$status" "$remark" && return; }
    # What the job leaves running would die of SIGPIPE at its first output after the channel has
    # closed. Where the system allows it, keep the pipes readable.
    exec 6<&0 7</dev/null 8</dev/null
    [ -p /proc/self/fd/4 ] && [ -r /proc/self/fd/4 ] &&
        command exec 7</proc/self/fd/4 8</proc/self/fd/5
    {
        exec 7<&- 8<&-
        if await_end; then say ended "$status" "$signal"; else say abandoned; fi
    } <&6 &
    reporter=$!
    identify "$pid"
    listen <&3
    order=$?
    if [ $order = 0 ]; then
        if kill -0 "-$pid"; then
            exec 3<&- 4>&- 5>&- 6<&-
            cat <&7 &
            cat <&8 &
        fi
    else
        terminate "$pid" "$birth"
        survivors=$?
        exec 7<&- 8<&-
        # With nobody reading, the reporter could wait on a full pipe for hours.
        [ $order$survivors = 30 ] || kill -KILL $reporter
    fi
    wait $reporter
    [ $order != 3 ] || say stopped "$survivors"
}

exec 3<&0 4>&1 5>&2 >/dev/null 2>&1
launch | supervise
