# shellcheck shell=sh
# Prints "PID COMMAND LINE" for each living process, but not for the control door and what it
# started, which share this script's session.
read -r _ _ _ _ _ door _ </proc/$$/stat
for process in /proc/[0-9]*; do
    { read -r stat <"$process/stat"; } 2>/dev/null || continue
    # shellcheck disable=SC2086 # The fields after the name hold no spaces.
    set -- ${stat##*) }
    if [ "$1" != Z ] && [ "$4" != "$door" ]; then
        echo "${process#/proc/} $(tr '\0\n' '  ' 2>/dev/null <"$process/cmdline")"
    fi
done
