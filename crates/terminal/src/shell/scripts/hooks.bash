# shellcheck shell=bash disable=SC2154,SC2016,SC1090,SC1091
# The hooks of bash 4.4 and later. This file stands in for the start-up files: it defines its
# functions, out of reach of the user's aliases, then reads those files, then installs itself.
#
# Each hook is called with "$_" last, which keeps that parameter, and with stderr closed off, which
# keeps the secret out of `set -x`.

__hopline_is_main() {
    [[ $BASHPID == "$$" ]]
}

# TMOUT would end a `read` that has no limit of its own.
__hopline_read() {
    local part
    __hopline_line=
    until LC_ALL=C IFS= read -r -t 86400 part; do
        (($? > 128)) || return
        __hopline_line+=$part
    done
    __hopline_line+=$part
}

# bash lists variables without a fork only by prefix.
eval "__hopline_variables() { __hopline_names=($(printf '"${!%s@}" ' {A..Z} _ {a..z})); }"

__hopline_standing() {
    local - __hopline_name __hopline_names __hopline_now='' __hopline_pairs=()
    set +u
    __hopline_variables
    for __hopline_name in "${__hopline_names[@]}"; do
        [[ ${!__hopline_name@a} == *x* && -v $__hopline_name ]] || continue
        case $__hopline_name in PWD | OLDPWD | _ | __hopline_*) continue ;; esac
        __hopline_pairs+=("$__hopline_name" "${!__hopline_name}")
    done
    __hopline_now=${__hopline_pairs[*]@Q}
    if [[ $__hopline_now != "${__hopline_exported-}" ]]; then
        set -- "${__hopline_pairs[@]}"
        while (($#)); do
            __hopline_mark variable "$1" "$2"
            shift 2
        done
        __hopline_exported=$__hopline_now
    fi
    __hopline_read_umask
    __hopline_mark standing "$PWD" "$__hopline_umask"
}

# First in PROMPT_COMMAND, so that what the user's own prints is not the command's output.
__hopline_done() {
    __hopline_status=$?
    __hopline_mark 'done'
    return "$__hopline_status"
}

# Last in PROMPT_COMMAND, so that it sees the prompt and environment that the user's own leaves.
__hopline_prompt() {
    __hopline_status=${__hopline_status:-$?}
    __hopline_install
    __hopline_standing
    __hopline_mark prompt "$__hopline_status"
    unset -v __hopline_status
}

# Puts back whatever a start-up file or a command has overwritten.
__hopline_install() {
    local first='{ __hopline_done "$_" && : "$_"; } 2>/dev/null' last='{ __hopline_prompt "$_"; } 2>/dev/null'
    [[ ${PS0-} == *__hopline_started* ]] || PS0=${PS0-}'${__hopline_started-}'
    [[ ${PS2-} == *__hopline_more* ]] || PS2=${PS2-}'\[${__hopline_more-}\]'
    [[ ${PS1-} == *"$__hopline_prefix"* ]] || PS1=$__hopline_prefix${PS1-}
    [[ $PS1 == *__hopline_ready* ]] || PS1+='\[${__hopline_ready-}\]'
    shopt -s promptvars
    [[ -z ${__hopline_exec-} ]] || unalias exec
    __hopline_exec=
    [[ -v PROMPT_COMMAND ]] || declare -g PROMPT_COMMAND=
    if [[ ${PROMPT_COMMAND@a} == *r* ]]; then
        # Audited hosts make it read-only. The prompt string can report instead, at a fork's cost.
        [[ $PS1 == *__hopline_prompt* ]] || PS1='$(__hopline_prompt 2>/dev/null)'$PS1
        return
    fi
    [[ $PROMPT_COMMAND == *__hopline_done* ]] || PROMPT_COMMAND=$first${PROMPT_COMMAND:+$'\n'}$PROMPT_COMMAND
    if [[ ${PROMPT_COMMAND[*]} == *__hopline_prompt* ]]; then
        return
    elif ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 501)); then
        # As an element of its own, it outlives an assignment.
        PROMPT_COMMAND+=("$last")
    else
        # shellcheck disable=SC2179
        PROMPT_COMMAND+=$'\n'$last
    fi
}

# Reports the line that is about to be accepted. Unlike a DEBUG trap or the history list, the line
# editor sees every command whole, and is ours without taking anything from the user.
__hopline_accept() {
    local hidden=
    [[ -o history ]] || hidden=1
    [[ $READLINE_LINE == ' '* && ${HISTCONTROL-} == *ignore@(space|both)* ]] && hidden=1
    __hopline_mark line "$READLINE_LINE" "$hidden"
    __hopline_install
    # A function named exec would break `exec 5>file`, so an alias stands in for this line alone.
    if [[ $READLINE_LINE == *([[:blank:]])exec+([[:blank:]])[!-]* && $READLINE_LINE != *[\<\>]* ]]; then
        alias exec='__hopline_call exec'
        __hopline_exec=1
    fi
}

# Takes a line from the daemon and lets the next key of the macro accept it.
__hopline_fetch() {
    bind '"\e[7774~": redraw-current-line'
    if [[ -n $READLINE_LINE ]]; then
        __hopline_mark occupied
    elif __hopline_mark fetch && __hopline_receive; then
        __hopline_mark resumed
        READLINE_LINE=$__hopline_reply
        __hopline_accept
        bind '"\e[7774~": accept-line'
    fi
}

__hopline_call() {
    { local - && set +x; } 2>/dev/null
    __hopline_follow "$@"
}

__hopline_bind() {
    bind -m "$1" -x '"\e[7770~": { __hopline_accept "$_"; } 2>/dev/null'
    bind -m "$1" -x '"\e[7773~": { __hopline_fetch "$_"; } 2>/dev/null'
    bind -m "$1" '"\e[7771~": accept-line' '"\C-m": "\e[7770~\e[7771~"' '"\C-j": "\e[7770~\e[7771~"'
    bind -m "$1" '"\e[24;8~": "\e[7773~\e[7774~"'
}

__hopline_start() {
    local name IFS=' '
    for name in $__hopline_programs; do
        # A function of the user's own by that name stays.
        if type -P "$name" && ! declare -F "$name"; then
            eval "function $name { __hopline_call $name \"\$@\"; }"
        fi
    done >/dev/null
    for name in emacs vi-insert vi-command; do
        __hopline_bind "$name"
    done
    if [[ $(bind -m emacs -q operate-and-get-next) == *'"\C-o"'* ]]; then
        bind -m emacs '"\e[7772~": operate-and-get-next' '"\C-o": "\e[7770~\e[7772~"'
    fi
    # The prompt strings only name these, since users export and print them.
    for name in started more ready; do
        printf -v "__hopline_$name" '\e]7770;%s%s%s\a' "$__hopline_token" "$name" "$__hopline_token"
    done
    __hopline_install
}

exec 9<&-
__hopline_announce

if shopt -q login_shell; then
    set +o posix
    shopt -u inherit_errexit
    [[ $HISTFILE != ~/.sh_history || ${HISTFILE@a} == *x* ]] || HISTFILE=~/.bash_history
    if [[ -v __hopline_env ]]; then ENV=$__hopline_env; else unset ENV; fi
    unset __hopline_env
    [[ ! -r /etc/profile ]] || . /etc/profile
    if [[ -r ~/.bash_profile ]]; then
        . ~/.bash_profile
    elif [[ -r ~/.bash_login ]]; then
        . ~/.bash_login
    elif [[ -r ~/.profile ]]; then
        . ~/.profile
    fi
elif [[ -r ~/.bashrc ]]; then
    . ~/.bashrc
fi

{ __hopline_start; } 2>/dev/null
