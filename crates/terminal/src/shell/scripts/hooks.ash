# shellcheck shell=sh disable=SC2154,SC2016,SC2139,SC3043,SC1090,SC1091
# The hooks of BusyBox's ash, which stand in for the file that $ENV names. It has no hook but its
# prompt strings and binds no keys, so the daemon reads a typed line off the screen, and types a word
# of this shell's own to have it fetch one.

__hopline_is_main() {
    read -r __hopline_line __hopline_field </proc/self/stat && [ "$__hopline_line" = $$ ]
}

__hopline_standing() {
    __hopline_mark exports "$(export -p)"
    __hopline_read_umask
    __hopline_mark standing "$PWD" "$__hopline_umask"
}

__hopline_prompt() {
    set -- "$?"
    __hopline_mark 'done'
    __hopline_standing
    __hopline_mark prompt "$1"
}

# Puts back what a command has overwritten, and keeps its status. The prompt strings only name
# variables, and mean what they did to a shell that inherits them.
__hopline_install() {
    set -- "${__hopline_status:-$?}" '${__hopline_token+\[\033]7770;${__hopline_token}ready${__hopline_token}\007\]}'
    case ${PS1-} in
    *__hopline_prompt*) ;;
    *) PS1='${__hopline_token+$({ __hopline_prompt; } 2>/dev/null)$__hopline_prefix}'${PS1-}$2 ;;
    esac
    case ${PS2-} in
    *__hopline_mark*) ;;
    *) PS2='${__hopline_token+$({ __hopline_mark more; } 2>/dev/null)}'${PS2-}$2 ;;
    esac
    unset -v __hopline_status
    return "$1"
}

# Takes a line from the daemon into __hopline_command, and keeps the status for it to see.
__hopline_fetch() {
    set -- "$?"
    local -
    set +a
    __hopline_command=
    if __hopline_ask fetch && [ -n "$__hopline_reply" ]; then
        __hopline_command=$__hopline_reply
        __hopline_mark line "$__hopline_command" ''
        __hopline_mark started
        # Under `set -e`, the status of `eval` itself would end the shell.
        case $- in *e*) __hopline_command=$__hopline_command$__hopline_newline'__hopline_status=$?' ;; esac
    fi
    return "$1"
}

# Prints the command that `exec` stands for. A function by that name would break `exec 5>file`, and
# only the daemon, which has seen the line, can tell that from `exec bash`.
__hopline_exec() {
    read -r __hopline_line __hopline_line __hopline_line __hopline_parent __hopline_line </proc/self/stat
    if [ "$__hopline_parent" = $$ ] && [ -t 0 ] && __hopline_ask follow exec && eval "$__hopline_reply"; then
        echo __hopline_restart
    else
        echo exec
    fi
}

__hopline_restart() {
    __hopline_call exec "$@"
}

__hopline_call() {
    { local - && set +avx; } 2>/dev/null
    __hopline_follow "$@"
}

# Were the hooks gone, nothing would tell of the new directory.
__hopline_cd() {
    command cd "$@" && :
    set -- "$?"
    # Without `command`, a read-only PS1 would end the rest of the line.
    { command eval __hopline_install || :; } 2>/dev/null
    return "$1"
}

__hopline_start() {
    local -
    set +a
    for __hopline_name; do
        __hopline_alias=$(alias "$__hopline_name") && unalias "$__hopline_name"
        # A function of the user's own by that name stays.
        case $(type "$__hopline_name") in
        *function* | *'not found') ;;
        *) eval "$__hopline_name() { __hopline_call $__hopline_name \"\$@\"; }" ;;
        esac
        [ -z "$__hopline_alias" ] || eval "alias $__hopline_alias"
    done
    case $(type cd) in *builtin*) eval 'cd() { __hopline_cd "$@"; }' ;; esac
    alias "__run_${__hopline_nonce%????????????????}"='{ __hopline_fetch && :; } 2>/dev/null;'\
' eval "$__hopline_command"; { __hopline_install && :; } 2>/dev/null'
    alias exec='"$({ __hopline_exec; } 2>/dev/null)"'
    __hopline_install
}

exec 9<&-
{ __hopline_announce; } 2>/dev/null
if [ -n "${__hopline_env+set}" ]; then ENV=$__hopline_env; else unset ENV; fi
unset __hopline_env
# Without `command`, an error in one of these files would end this one.
if [ -n "${__hopline_profiles-}" ]; then
    [ ! -r /etc/profile ] || command . /etc/profile
    [ ! -r "$HOME/.profile" ] || command . "$HOME/.profile"
fi
eval "[ ! -r \"${ENV-}\" ] || command . \"${ENV-}\""
{ eval "__hopline_start $__hopline_programs"; } 2>/dev/null
