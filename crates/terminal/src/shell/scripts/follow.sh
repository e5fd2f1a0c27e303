# shellcheck shell=sh disable=SC2154
# The part of the hooks that all shells share. Each defines __hopline_standing, which reports the
# environment and directory, and __hopline_is_main, which is false in a subshell. bash and zsh have
# their own __hopline_read.

# Makes this shell's secret, unless $1 is one. The nonce has been in an argument; the secret never is.
__hopline_announce() {
    __hopline_reply=${1:-$(command -p od -An -N12 -tx1 /dev/urandom | command -p tr -d ' \n')}
    __hopline_mark secret "$__hopline_reply"
    __hopline_token=$__hopline_reply
}

__hopline_read() {
    LC_ALL=C IFS= read -r __hopline_line
}

# Reads the daemon's answer from the raw terminal into __hopline_reply. An answer is a line that
# holds the nonce. What precedes it is type-ahead, which goes back to the daemon. An empty answer
# asks only for that.
__hopline_receive() {
    __hopline_ahead=
    while __hopline_read; do
        case $__hopline_line in
        *" #$__hopline_nonce"*)
            __hopline_mark ahead "$__hopline_ahead${__hopline_line%%" #$__hopline_nonce"*}"
            __hopline_ahead=
            __hopline_reply=${__hopline_line#*"$__hopline_nonce"\'}
            if [ "$__hopline_reply" != \' ]; then
                __hopline_reply=$(printf %b "${__hopline_reply%\'}")
                return 0
            fi
            ;;
        *) __hopline_ahead=$__hopline_ahead$__hopline_line$__hopline_newline ;;
        esac
    done
    return 1
}

# Prints a marker and waits for the answer, with the terminal raw. zsh can be told to undo what a
# command does to the terminal, but not what a substitution does.
__hopline_ask() {
    [ "${2-}" != ssh ] || { __hopline_mark modes "$(command -p stty -a)"; } 2>/dev/null
    __hopline_modes=$(command -p stty -g && command -p stty raw -echo) || return
    { __hopline_mark "$@"; } 2>/dev/null
    __hopline_receive
    __hopline_modes=$(command -p stty "$__hopline_modes")
    { __hopline_mark resumed; } 2>/dev/null
}

# Whether this call could be a login. It errs towards yes: the daemon parses the arguments.
__hopline_may_follow() {
    case " $* " in
    " exec "*) command -v "${2-}" >/dev/null ;;
    " ssh "* | *" su "* | *" -"*) ;;
    *) false ;;
    esac && [ -t 0 ] && [ -t 1 ] && __hopline_is_main
}

# Runs "$@" as the daemon directs. During an in-process hop this waits, with the terminal raw.
__hopline_follow() {
    __hopline_reply='command "$@"'
    if __hopline_may_follow "$@" && __hopline_standing && __hopline_ask follow "$@"; then
        eval "$__hopline_reply" && :
        set -- "$?"
        __hopline_mark left "$1" 2>/dev/null
        return "$1"
    fi
    command "$@"
}

# Follows a program that shared this terminal and has returned $1. What it left unread was typed for
# another shell, so the daemon decides whether this one gets it. It may also answer with a line to run.
__hopline_back() {
    if { [ "$1" -le 128 ] || __hopline_retake; } && __hopline_ask back "$1" && [ "$__hopline_reply" != : ]; then
        eval "$__hopline_reply"
        return
    fi
    return "$1"
}

# A shell that is killed leaves the terminal with its last job. Running a program takes it back.
__hopline_retake() {
    /bin/sh -c :
}

# Gives up the rest of what the shell was given to run, whatever it traps. In ash, an error does that
# if the signal does not; the other shells have their own.
__hopline_abandon() {
    kill -INT $$
    { : "${__hopline_never?}"; } 2>/dev/null
}

__hopline_unfollowed() {
    __hopline_mark unfollowed "$1"
}

# Sets __hopline_umask. Linux tells it without a fork.
__hopline_read_umask() {
    { read -r __hopline_line && IFS=' 	' read -r __hopline_line __hopline_umask; } 2>/dev/null </proc/self/status
    [ "${__hopline_line-}" = Umask: ] || __hopline_umask=$(umask)
}
