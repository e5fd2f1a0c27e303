# shellcheck shell=sh disable=SC2154,SC2086
# Succeeds if process $pid is still ash, and has the terminal with no program running on it.
read -r line <"/proc/$pid/stat" || exit
case $line in *' (sh) '* | *' (ash) '* | *' (busybox) '*) ;; *) exit 1 ;; esac
set -- ${line##*) }
# A command substitution runs in the shell's own group.
[ "$3" = "$6" ] && ! grep -qs ") . $pid $3 " /proc/[0-9]*/stat
