# shellcheck shell=sh disable=SC2154
# The processes of a terminal's session. Needs processes.sh, and Linux's /proc.

# Prints the processes whose parent, group and session match $1.
matching() {
    LC_ALL=C grep -als ") [^Z] $1 " /proc/[0-9]*/stat | cut -d/ -f3
}

# Succeeds if process $1 is still ash, and has the terminal with no program running on it.
# shellcheck disable=SC2086
is_idle_ash() {
    read -r line <"/proc/$1/stat" || return
    case $line in *' (sh) '* | *' (ash) '* | *' (busybox) '*) ;; *) return 1 ;; esac
    set -- "$1" ${line##*) }
    # A command substitution runs in the shell's own group.
    [ "$4" = "$7" ] && [ -z "$(matching "$1 $4")" ]
}

# Prints PID:BIRTH for each process of session $1.
members() {
    for pid in $(matching "[0-9]* [0-9]* $1"); do
        if identify "$pid"; then echo "$pid:$birth"; fi
    done
}

# Ends session $1, whose leader has gone, if it still has one of the members listed in $2. Had it
# been empty meanwhile, its number could be another's by now.
end_session() {
    members "$1" | grep -qxF "$2" || return 0
    terminate "$1" ''
}
