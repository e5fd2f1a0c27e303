# shellcheck shell=sh
# shellcheck disable=SC2154 # folder.sh sets $folder.
# Prints a line each: the ssh program, a live master's socket, and the host key that it recorded.
# $1 is the name given to delegate.sh; $2 is the socket, for a shared master.
# Follows folder.sh and control.sh.
socket=$2
if [ -z "$socket" ]; then
    private_folder find_it "$1" || { echo 'no folder can be written for a socket' >&2; exit 1; }
    socket=$folder/ssh
fi
control check "$socket" || exit
program=$(command -v ssh)
case $program in /*) ;; *) program=$PWD/$program ;; esac
case $socket in /*) ;; *) socket=$PWD/$socket ;; esac
printf '%s\n' "$program" "$socket"
[ -n "$2" ] || cat "$folder/key" 2>/dev/null || :
