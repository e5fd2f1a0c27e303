# shellcheck shell=bash disable=SC2154,SC2016,SC1090,SC1091
# The hooks of bash 4.4 and later. This file stands in for the start-up files: it defines its
# functions, out of reach of the user's aliases, then reads those files, then installs itself.
#
# Each hook is called with "$_" last, which keeps that parameter, and with its output closed off.
# That keeps it out of `set -x`, and tells bash-preexec's DEBUG trap that it is not a command.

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

# Reports every exported variable, and leaves what __hopline_unchanged needs: a pattern for their
# names, and a function that puts their values in one string.
__hopline_export() {
    local __hopline_name __hopline_names __hopline_values=''
    __hopline_known='PWD|OLDPWD|_'
    __hopline_variables
    for __hopline_name in "${__hopline_names[@]}"; do
        [[ ${!__hopline_name@a} == *x* && '|PWD|OLDPWD|_|' != *"|$__hopline_name|"* ]] || continue
        __hopline_known+="|$__hopline_name"
        [[ $__hopline_name != __hopline_* && -v $__hopline_name ]] || continue
        __hopline_values+="\${$__hopline_name@A}"
        __hopline_mark variable "$__hopline_name" "${!__hopline_name}"
    done
    eval "__hopline_sample() { __hopline_now=\"$__hopline_values\"; }"
    __hopline_sample
    __hopline_exported=$__hopline_now
}

# This runs at every prompt, so it has no loop.
__hopline_unchanged() {
    [[ -v __hopline_exported ]] && __hopline_sample && [[ $__hopline_now == "$__hopline_exported" ]] || return
    local __hopline_plain=
    shopt -q extglob || { __hopline_plain=1 && shopt -s extglob; }
    compgen -e -X "@($__hopline_known)" >/dev/null
    set -- "$?"
    [[ -z $__hopline_plain ]] || shopt -u extglob
    [[ $1 == 1 ]]
}

__hopline_standing() {
    local __hopline_now
    __hopline_unchanged || __hopline_export
    __hopline_read_umask
    __hopline_mark standing "$PWD" "$__hopline_umask"
}

# The way in for every hook, clear of the user's options. In bash 4.4, `local -` would turn history
# on for the rest of PROMPT_COMMAND.
__hopline_enter() {
    local __hopline_found=$? __hopline_flags=${-//[^aeux]/}
    set +aeux
    "__hopline_$1"
    [[ -z $__hopline_flags ]] || set "-$__hopline_flags"
    [[ $1 != 'done' ]] || return "$__hopline_found"
}

# First in PROMPT_COMMAND, so that what the user's own prints is not the command's output.
__hopline_done() {
    __hopline_status=${__hopline_status:-$__hopline_found}
    __hopline_mark 'done'
}

# Last in PROMPT_COMMAND, so that it sees the prompt and environment that the user's own leaves.
__hopline_prompt() {
    __hopline_parsed
    unset -v __hopline_overdue
    __hopline_afterwards "${__hopline_commands+\\e[7779~}"
    __hopline_install
    __hopline_standing
    __hopline_mark prompt "${__hopline_status:-$__hopline_found}"
    unset -v __hopline_status
}

# Puts back whatever a start-up file or a command has overwritten. These strings only name variables,
# since users export and print them.
__hopline_install() {
    local first='{ "${__hopline_hook-:}" done "$_" && : "$_"; } &>/dev/null'
    local last='{ "${__hopline_hook-:}" prompt "$_"; } &>/dev/null'
    # If a command drops our PROMPT_COMMAND, the prompt string reports instead, at a fork's cost.
    local start='${__hopline_overdue+$({ __hopline_enter prompt; } 2>/dev/null)}${__hopline_prefix-}'
    # An interrupt ends only one command of several lines. So each later one of a program's is
    # interrupted in turn, after it has been read and before it runs. The index is $?, or 0 for the
    # first command, whose $? is an earlier line's; only element 130, for SIGINT, is set.
    local skip='${__hopline_commands+${__hopline_skips[$? * (__hopline_commands++ > 0)]'
    skip+='+$(kill -INT $$ $BASHPID)}}'
    # Unlike an assignment, `declare` survives a read-only variable.
    [[ ${PS0-} == *__hopline_started* ]] || declare -g PS0+="$skip"'${__hopline_started-}'
    [[ ${PS2-} == *__hopline_more* ]] || declare -g PS2+='\[${__hopline_more-}\]'
    [[ ${PS1-} == *__hopline_prefix* ]] || declare -g PS1="$start${PS1-}"
    [[ $PS1 == *__hopline_ready* ]] || declare -g PS1+='\[${__hopline_ready-}\]'
    shopt -s promptvars
    [[ -n ${PROMPT_COMMAND+set} ]] || declare -g PROMPT_COMMAND=
    if [[ ${PROMPT_COMMAND@a} == *r* ]]; then
        # Audited hosts make it read-only.
        __hopline_overdue=1
        return
    fi
    [[ ${PROMPT_COMMAND-} == "$first"* ]] || PROMPT_COMMAND=$first${PROMPT_COMMAND:+$'\n'}${PROMPT_COMMAND-}
    if [[ ${PROMPT_COMMAND[*]} == *"$last"* ]]; then
        return
    elif ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 501)) && [[ ${PROMPT_COMMAND@a} != x ]]; then
        # As an element of its own, it outlives an assignment. But an array cannot be exported.
        PROMPT_COMMAND+=("$last")
    else
        # shellcheck disable=SC2179
        PROMPT_COMMAND+=$'\n'$last
    fi
}

# Changes back what was changed for the parsing of one line.
__hopline_parsed() {
    [[ -z ${__hopline_exec-} ]] || unalias exec
    [[ -z ${__hopline_literal-} ]] || set -H
    unset -v __hopline_exec __hopline_literal
}

__hopline_abandon() {
    __hopline_commands=(1)
    __hopline_trap=$(trap -p INT)
    trap - INT
    kill -INT $$
}

# The line editor is back, so none of a program's lines is left.
__hopline_finished() {
    eval "${__hopline_trap-}"
    unset -v __hopline_commands __hopline_trap
}

# Reports the line that is about to be accepted. Unlike a DEBUG trap or the history list, the line
# editor sees every command whole, and is ours without taking anything from the user.
__hopline_accept() {
    __hopline_parsed
    __hopline_finished
    local hidden=
    [[ -o history ]] || hidden=1
    [[ $READLINE_LINE == ' '* && ${HISTCONTROL-} == *ignore@(space|both)* ]] && hidden=1
    __hopline_mark line "$READLINE_LINE" "$hidden"
    # The prompt string has reported, or is about to, from a subshell whose memory is lost.
    [[ -z ${__hopline_overdue-} && $READLINE_LINE != *$'\n'* ]] || unset -v __hopline_exported
    __hopline_install
    __hopline_overdue=1
    __hopline_afterwards '\e[7779~'
    # A function named exec would break `exec 5>file`, so an alias stands in for this line alone.
    if [[ $READLINE_LINE == *([[:blank:]])exec+([[:blank:]])[!-]* && $READLINE_LINE != *[\<\>]* ]]; then
        alias exec='__hopline_call exec'
        __hopline_exec=1
    fi
}

# The shell is about to run what an editor leaves, which no hook sees, and with no new prompt.
__hopline_edit() {
    __hopline_mark line "$READLINE_LINE" hidden
    __hopline_mark started
}

# Takes a line from the daemon and lets the next key of the macro accept it. A program's line is not
# expanded from history.
__hopline_fetch() {
    bind '"\e[7774~": redraw-current-line'
    if [[ -n $READLINE_LINE ]]; then
        __hopline_mark occupied
    elif __hopline_mark fetch && __hopline_receive; then
        __hopline_mark resumed
        READLINE_LINE=$__hopline_reply
        __hopline_accept
        # As an array, it is not exported under `set -a`.
        [[ $READLINE_LINE != *$'\n'* ]] || __hopline_commands=(0)
        if [[ -o histexpand && $READLINE_LINE == *[\!^]* ]]; then
            set +H
            __hopline_literal=1
        fi
        bind '"\e[7774~": accept-line'
    fi
}

# As __hopline_fetch, when the line is right behind the key. It must not be left for the editor.
__hopline_take() {
    [[ -z $READLINE_LINE ]] || __hopline_receive
    __hopline_fetch
}

__hopline_call() {
    { local - && set +auvx; } 2>/dev/null
    __hopline_follow "$@"
}

# In keymap $1, binds key $2 to the hook $3. When a command is half read, a brace is taken for a
# word unless a newline precedes it.
__hopline_bind() {
    bind -m "$1" -x "\"\\e[$2~\": '$__hopline_newline{ __hopline_enter $3 \"\$_\"; } &>/dev/null'"
}

# The last key of Enter's macro is read at the next prompt, and then presses $1.
__hopline_afterwards() {
    bind -m emacs "\"\\e[7778~\": \"$1\""
    bind -m vi-insert "\"\\e[7778~\": \"$1\""
}

# Runs at a prompt that follows a program's lines, or a command that may have replaced both
# PROMPT_COMMAND and the prompt, as reading .bashrc again can.
__hopline_recover() {
    __hopline_finished
    [[ ${PS1-} != *__hopline_overdue* && ${PS1@a} != *r* && ${#FUNCNAME[@]} == 2 ]] || return
    __hopline_prompt
    __hopline_mark ready
}

# Each argument is a rule of five words. In keymap 1, each key that is bound to function 2 is to call
# the hook on key 3 first, and press 5 afterwards. The function moves to key 4.
# shellcheck disable=SC2086
__hopline_precede() {
    local rule keys key
    keys=$(for rule; do set -- $rule && bind -m "$1" -q "$2"; echo '<>'; done)
    for rule; do
        set -- $rule
        for key in '\C-m' '\C-j' '\C-o' '\C-x\C-e' v; do
            [[ ${keys%%<>*} != *"\"$key\""* ]] ||
                bind -m "$1" "\"\e[$4~\": $2" "\"$key\": \"\e[$3~\e[$4~${5:+\\e[$5~}\""
        done
        keys=${keys#*<>}
    done
}

__hopline_start() {
    local name key IFS=' '
    for name in $__hopline_programs; do
        # A function of the user's own by that name stays.
        if type -P "$name" && ! declare -F "$name"; then
            eval "function $name { __hopline_call $name \"\$@\"; }"
        fi
    done >/dev/null
    for name in emacs vi-insert vi-command; do
        for key in 7770:accept 7773:fetch 7775:edit 7777:prompt 7779:recover 7780:take; do
            __hopline_bind "$name" "${key%:*}" "${key#*:}"
        done
        bind -m "$name" '"\e[7778~": ""' '"\e[24;8~": "\e[7773~\e[7774~\e[7778~"' \
            '"\e[23;8~": "\e[7780~\e[7774~\e[7778~"'
    done
    __hopline_precede {emacs,vi-insert,vi-command}' accept-line 7770 7771 7778' \
        'emacs operate-and-get-next 7770 7772' {'emacs ','vi-command vi-'}'edit-and-execute-command 7775 7776 7777'
    __hopline_hook=__hopline_enter
    __hopline_skips=([130]='')
    for name in started more ready; do
        printf -v "__hopline_$name" '\e]7770;%s%s%s\a' "$__hopline_token" "$name" "$__hopline_token"
    done
    __hopline_install
}

exec 9<&-
# Since 5.1, bash has the kernel's random numbers without a fork.
__hopline_reply=
[[ ${SRANDOM-} == "${SRANDOM-}" ]] || printf -v __hopline_reply %08x "$SRANDOM" "$SRANDOM" "$SRANDOM"
__hopline_announce "$__hopline_reply"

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

{ __hopline_enter start; } 2>/dev/null
