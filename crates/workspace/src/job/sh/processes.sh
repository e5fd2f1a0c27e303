# shellcheck shell=sh disable=SC2034
# Finds programs, and finds and ends a job's processes.

# Sets `found` to a program's absolute path, without the fork that `$(command -v)` costs.
locate() {
    rest=$PATH:/usr/bin:/bin:
    while [ "$rest" ]; do
        found=${rest%%:*}/$1 rest=${rest#*:}
        case $found in /*) [ -f "$found" ] && [ -x "$found" ] && return ;; esac
    done
    return 1
}

# Sets `birth` to what tells a process from any other with its pid: its boot and starting time.
# Fails if there is no such process.
# shellcheck disable=SC2086
identify() {
    birth=
    if [ -e /proc/self/stat ]; then
        # The name in the middle may hold any byte, a newline included.
        line=
        while read -r rest; do line=$rest; done <"/proc/$1/stat"
        set -- ${line##*) }
        [ $# -gt 20 ] || return
        read -r rest </proc/sys/kernel/random/boot_id
        birth=${rest%%-*}-${20} state=$1
    else
        birth=$(LC_ALL=C TZ=UTC ps -o lstart= -p "$1" | tr -cd '[:alnum:]') state=
        [ "$birth" ]
    fi
} 2>/dev/null

# Prints each live session among $1 or descended from one, and, negated, their process groups.
survey() {
    if [ -e /proc/self/stat ] && locate awk; then
        # The pid comes from the file's name: a process chooses part of the file's content.
        LC_ALL=C grep -as '' /proc/[0-9]*/stat | LC_ALL=C awk -v known="$1" '
            { split($0, path, "/"); sub(/.*\) /, ""); row[path[3]] = $0 }
            END {
                for (n = split(known, list); n; n--) ours[list[n]]
                do {
                    more = 0
                    for (p in row) {
                        split(row[p], f)
                        if (p in job || !(f[4] in ours || f[2] in job)) continue
                        job[p]; ours[f[4]]; more = 1
                        if (f[1] != "Z" || f[18] > 1) { live[f[4]]; live["-" f[3]] }
                    }
                } while (more)
                for (id in live) printf "%s ", id
            }'
    elif kill -0 "-$leader"; then
        echo "-$leader"
    fi
}

# Ends the job whose main process is $1, born at $2: TERM, and KILL for what is left after two
# seconds. Fails if something outlives that. Signals go to whole groups, so no fork escapes.
terminate() {
    leader=$1 targets=$1
    # A pid is given out again only once its session is empty.
    identify "$1" && [ "$birth" != "$2" ] && return
    for step in TERM 0.02 0.08 0.2 0.3 0.4 1 KILL 0.05 KILL 0.3 KILL 1 last; do
        targets=$(survey "$targets")
        [ "$targets" ] || return 0
        case $step in
        [01]*) sleep "$step" || sleep 1 ;;
        TERM | KILL)
            for id in $targets; do
                case $id in -[01]) ;; -*) kill "-$step" "$id" && kill -CONT "$id" ;; esac
            done
            ;;
        esac
    done
    return 1
} 2>/dev/null
