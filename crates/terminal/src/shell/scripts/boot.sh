# shellcheck shell=sh disable=SC2154
# The script that the stub runs, in /bin/sh, up to the launcher of the user's shell. The daemon
# defines __hopline_shell, __hopline_login, __hopline_motd, __hopline_sidecar and __hopline_prepare.

# Starts the shell as it is, and says why.
__hopline_plain() {
    __hopline_mark unfollowed "$1"
    exec "$__hopline_shell" ${__hopline_login:+-l} 9<&-
}

set +f
command -p stty "$_modes"
__hopline_mark ahead "$_ahead"
__hopline_mark resumed
__hopline_prepare
if ! command -v "$__hopline_shell" >/dev/null; then
    printf '%s: not found\n' "$__hopline_shell"
    exit 127
fi
__hopline_mark account "$(command -p id -u)" "$(command -p id -un 2>/dev/null)" "$(__hopline_sidecar)" "$$"

# A server prints the message of the day only when it is asked for no command.
if [ -n "$__hopline_motd" ] && [ ! -e "$HOME/.hushlogin" ]; then
    command -p cat /run/motd.dynamic /etc/motd 2>/dev/null
fi
