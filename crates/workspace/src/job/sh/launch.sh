# shellcheck shell=sh disable=SC2034,SC2154
# Starts a job's main process and learns how it ended. Needs processes.sh and waiter.sh.
#
# The caller defines `script`, which prints the job's text, and `enter`, which takes on the
# workspace's directory, environment and umask. Only the job enters; its supervisors do not.

# An inherited TMOUT would end a waiting `read`.
unset TMOUT BASH_ENV
# Where `sh` is bash, it says nothing of a child's death by signal until it leaves POSIX mode.
# shellcheck disable=SC3040
command set +o posix 2>/dev/null

# Runs the job in a session of its own, with output on descriptors 4 and 5, and prints a report:
# `pid N` once it runs, anything that its parent has to say, then `status N`.
#
# The job stays in the foreground because `&` would make it ignore SIGINT for good.
# shellcheck disable=SC2016
launch() {
    if locate bash; then
        # Debian's bash reads ~/.bashrc when it believes that sshd started it. In a UTF-8 locale
        # its `read` drops bytes.
        set -- '{ LC_ALL=C IFS= read -rd "" hopline || :; } 2>&-' bash "$found" --norc
    else
        set -- 'hopline=$(command -p cat)' sh /bin/sh
    fi
    # Stderr is the job's before `pid` is said: a shell that traces must not add to the report.
    stub='exec 6>&2 2>&5 5>&-; echo pid $$ >&6; '"$1"'; exec 6>&- </dev/null; eval "$hopline"' name=$2
    shift 2
    script | detached "$@" -c "$stub" "$name"
    echo "status $?"
} 2>&1

# Shells keep quiet about SIGINT and SIGPIPE, so the job is given a parent that does not.
# shellcheck disable=SC2016
detached() {
    if locate setsid; then
        [ "$hopline_waiter" != setsid ] || set -- -fw "$@"
        set -- "$found" "$@"
        [ "$hopline_waiter" = busybox ] && locate busybox && set -- "$found" time -f '' "$@"
    elif locate perl; then
        set -- "$found" -MPOSIX -e 'fork or setsid, exec @ARGV; wait;
            warn "signal\n" if $? & 127; exit($? & 127 or $? >> 8)' "$@"
    else
        echo "the host has no setsid program"
        exit 127
    fi
    enter
    exec "$@" >&4 3<&- 4>&-
}

# Reads the start of a report and sets `pid`. If the job did not start, fails with `status` and
# `remark` set.
await_start() {
    remark=
    while read -r word rest; do
        case $word in
        pid) pid=$rest && return ;;
        status) break ;;
        *) remark="$word $rest" ;;
        esac
    done
    status=$rest
    return 1
}

# Reads the rest of a report and sets `status` and `signal`. The status alone does not tell `exit 137`
# from SIGKILL, but the parent remarks on a signal, in whatever language.
await_end() {
    signal='' remark=''
    while read -r word status; do
        case $word:$status in
        status:*) break ;;
        # BusyBox remarks on a failure too.
        : | Command:exited*) ;;
        *) remark=1 ;;
        esac
    done
    [ "$word" = status ] || return
    [ "$remark" ] || return 0
    # If the job is still there, it was the parent that died.
    ! identify "$pid" || return
    status=$((status | 128)) && signal=$(kill -l "$status")
}
