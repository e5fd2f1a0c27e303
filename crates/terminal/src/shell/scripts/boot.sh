# shellcheck shell=sh disable=SC2154,SC2016,SC2317
# The script that the stub runs, in /bin/sh, up to the launcher of the user's shell. The daemon
# defines __hopline_shell, __hopline_login, __hopline_motd, __hopline_switched, __hopline_sidecar and
# __hopline_prepare, and the text of the hooks: __hopline_common and __hopline_hooks.

# Reports the account and starts the sidecar. A launcher calls it once the shell is known to be fit.
__hopline_arrive() {
    __hopline_mark account "$(command -p id -u)" "${__hopline_switched:+$(command -p id -un 2>/dev/null)}" \
        "${__hopline_switched:+$(__hopline_sidecar)}" "$$"
    # A server prints the message of the day only when it is asked for no command.
    if [ -n "$__hopline_motd" ] && [ ! -e "$HOME/.hushlogin" ]; then
        command -p cat /run/motd.dynamic /etc/motd 2>/dev/null
    fi
}

# Becomes the shell, under the name that it would have had. dash cannot give one by itself.
__hopline_become() {
    [ -n "$__hopline_login$__hopline_basename" ] || exec "$__hopline_shell" "$@"
    __hopline_name=${__hopline_login:+-}${__hopline_shell##*/}
    # shellcheck disable=SC3038
    if (exec -a sh /bin/sh -c :) 2>/dev/null; then
        exec -a "$__hopline_name" "$__hopline_shell" "$@"
    elif [ -x /bin/bash ]; then
        exec /bin/bash --posix --norc -c 'exec -a "$0" "$@"' "$__hopline_name" "$__hopline_shell" "$@"
    fi
    exec "$__hopline_shell" ${__hopline_login:+-l} "$@"
}

# Starts the shell as it is, and says why.
__hopline_plain() {
    __hopline_unfollowed "$1"
    __hopline_sidecar() { :; }
    __hopline_arrive
    set --
    __hopline_become "$@"
}

# Puts the hooks on descriptor 9.
__hopline_offer() {
    exec 9<<END
$__hopline_common
$__hopline_hooks
END
    [ -r /dev/fd/9 ] && return
    exec 9<&-
    __hopline_plain 'there is no /dev/fd'
}

set +f
eval "$__hopline_common"
command -p stty "$_modes"
__hopline_mark ahead "$_ahead"
__hopline_mark resumed
__hopline_prepare
if ! command -v "$__hopline_shell" >/dev/null; then
    printf '%s: not found\n' "$__hopline_shell"
    exit 127
fi
