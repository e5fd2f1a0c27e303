# shellcheck shell=sh disable=SC2154
# What is left of a terminal's session. Needs processes.sh, and Linux's /proc.

# Prints PID:BIRTH for each process of session $1.
members() {
    LC_ALL=C grep -alsE "\) [^Z] [0-9]+ [0-9]+ $1 " /proc/[0-9]*/stat | while IFS=/ read -r _ _ pid _; do
        if identify "$pid"; then echo "$pid:$birth"; fi
    done
}

# Ends session $1, whose leader has gone, if it still has one of the members listed in $2. Had it
# been empty meanwhile, its number could be another's by now.
end_session() {
    members "$1" | grep -qxF "$2" || return 0
    terminate "$1" ''
}
