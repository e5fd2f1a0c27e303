# shellcheck shell=sh
# Appends the line $2 to the known_hosts file $1. Like ssh, makes no folder but ~/.ssh.
case $1 in */.ssh/*) [ -d "${1%/*}" ] || mkdir -m 700 "${1%/*}" ;; esac
if [ -s "$1" ] && [ -n "$(tail -c 1 <"$1")" ]; then
    printf '\n%s\n' "$2" >>"$1"
else
    printf '%s\n' "$2" >>"$1"
fi
