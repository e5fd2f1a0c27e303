# The hooks of zsh 5.3 and later. They are defined before the user's start-up files are read, out of
# reach of aliases, and installed at the first prompt.

__hopline_is_main() {
    (( ZSH_SUBSHELL == 0 ))
}

# The line editor has the terminal swap carriage returns and newlines.
__hopline_read() {
    if builtin zle; then
        LC_ALL=C IFS= builtin read -r -d $'\r' __hopline_line
    else
        LC_ALL=C IFS= builtin read -r __hopline_line
    fi
}

__hopline_standing() {
    emulate -L zsh
    local __hopline_name __hopline_value
    local -a __hopline_pairs
    for __hopline_name in ${${(k)parameters[(R)(scalar|integer|float)*-export*]}:#(PWD|OLDPWD|_|__hopline_*)}; do
        __hopline_pairs+=("$__hopline_name" "${(P)__hopline_name}")
    done
    if [[ ${(pj:\0:)__hopline_pairs} != "$__hopline_exported" ]]; then
        for __hopline_name __hopline_value in "${__hopline_pairs[@]}"; do
            __hopline_mark variable "$__hopline_name" "$__hopline_value"
        done
        __hopline_exported=${(pj:\0:)__hopline_pairs}
    fi
    __hopline_read_umask
    __hopline_mark standing "$PWD" "$__hopline_umask"
}

__hopline_abandon() {
    setopt local_options local_traps
    trap - INT
    kill -INT $$
}

# Puts back whatever a start-up file or a command has overwritten. `done` comes before the user's
# hooks and the mark for an unfinished line; `prompt` and `started` come after theirs.
__hopline_install() {
    emulate -L zsh
    local hook saved marker=$'%{\e]7770;'${__hopline_token}done$__hopline_token$'\a%}'
    precmd_functions=(__hopline_done ${precmd_functions:#__hopline_*} __hopline_precmd)
    preexec_functions=(${preexec_functions:#__hopline_*} __hopline_preexec)
    [[ $PS1 == *"$__hopline_prefix"* ]] || PS1=$__hopline_prefix$PS1
    [[ $PROMPT_EOL_MARK == *"$marker"* ]] ||
        typeset -g +x PROMPT_EOL_MARK=$marker${PROMPT_EOL_MARK-%B%S%#%s%b}
    for hook in init finish; do
        [[ ${widgets[zle-line-$hook]} != user:__hopline_* ]] || continue
        saved=__hopline_wrapped$((++__hopline_wraps))
        (( ! ${+widgets[zle-line-$hook]} )) || zle -A zle-line-$hook $saved
        functions[$saved]="__hopline_widget $hook $saved \"\$@\""
        zle -N zle-line-$hook $saved
    done
}

# Runs the widget that one of ours replaced. Plugins wrap ours in turn, at times in a circle.
__hopline_widget() {
    local __hopline_status=$? __hopline_outer="${__hopline_within-}"
    [[ $__hopline_outer != *"<$2>"* ]] || return 0
    local __hopline_within="$__hopline_outer<$2>"
    (( ! ${+widgets[$2]} )) || zle "$2" -- "${@:3}" || :
    [[ -n $__hopline_outer || $CONTEXT != (start|cont) ]] || __hopline_enter "__hopline_$1"
}

__hopline_init() {
    if [[ $CONTEXT == cont ]]; then
        __hopline_stage=continued
        __hopline_mark more
        return
    fi
    # An assignment to precmd_functions has dropped ours.
    [[ $__hopline_stage == prompted ]] || __hopline_prompt "$__hopline_status"
    # `bindkey -e` and `bindkey -v` may have chosen another keymap.
    bindkey -M main '\e[24;8~' __hopline_summon '\e[23;8~' __hopline_summon
    __hopline_mark ready
}

__hopline_finish() {
    local hidden=
    [[ -o hist_ignore_space && $BUFFER == ' '* ]] && hidden=1
    __hopline_stage=accepted
    __hopline_mark line "$BUFFER" "$hidden"
    # A function named exec would break `exec 5>file`, so an alias stands in for this line alone.
    if [[ " $BUFFER" == *[[:blank:]\;]exec[[:blank:]][^-]* && $BUFFER != *[\<\>]* ]]; then
        alias exec='__hopline_follow exec'
        __hopline_exec=1
    fi
}

# Takes a line from the daemon. A program's line is not expanded from history, is not corrected, and
# may hold comments.
__hopline_fetch() {
    if [[ -n $PREBUFFER$BUFFER || $CONTEXT != start ]]; then
        # This key has the line right behind it, which must not be left for the editor.
        [[ $KEYS != *'23;8~' ]] || __hopline_receive
        __hopline_mark occupied
    elif __hopline_mark fetch && __hopline_receive; then
        __hopline_mark resumed
        __hopline_restore="histchars=${(q)histchars}"
        [[ ! -o correct ]] || __hopline_restore+='; setopt correct'
        [[ ! -o correct_all ]] || __hopline_restore+='; setopt correct_all'
        [[ -o interactive_comments ]] || __hopline_restore+='; unsetopt interactive_comments'
        setopt no_correct no_correct_all interactive_comments
        # It is too late for this line to unset bang_hist.
        histchars=$'\1\2#'
        BUFFER=$__hopline_reply
        CURSOR=${#BUFFER}
        zle .accept-line
    fi
}

# The line has been parsed, so what was changed for that is changed back.
__hopline_parsed() {
    eval "$__hopline_restore"
    [[ -z $__hopline_exec ]] || unalias exec
    __hopline_restore= __hopline_exec=
}

__hopline_started() {
    __hopline_parsed
    [[ $__hopline_stage == accepted ]] || __hopline_mark line "${1-}" "${options[histignorespace]:#off}"
    __hopline_stage=started
    __hopline_mark started
}

__hopline_prompt() {
    # A line that does not parse keeps an earlier failure's status, and a cancelled one has none.
    case $__hopline_stage in
    accepted) 1=1 ;;
    continued) 1=130 ;;
    esac
    __hopline_stage=prompted
    __hopline_parsed
    __hopline_install
    __hopline_standing
    __hopline_mark prompt "$1"
}

__hopline_start() {
    local name
    for name in ${=__hopline_programs}; do
        # A function of the user's own by that name stays.
        if whence -p "$name" && (( ! ${+functions[$name]} )); then
            functions[$name]="__hopline_follow $name \"\$@\""
        fi
    done >/dev/null
    zle -N __hopline_summon
    bindkey -M vicmd '\e[24;8~' __hopline_summon '\e[23;8~' __hopline_summon
    __hopline_prompt 0
}

# The way in for every hook. It opens the terminal, since a widget has no standard input, and closes
# stderr off, which keeps the secret out of `set -x`.
__hopline_enter() {
    { "$@" || : } 2>/dev/null <>/dev/tty
    [[ ! -o all_export ]] || typeset -gm +x '__hopline_*'
}

__hopline_done() { { __hopline_enter __hopline_mark 'done' } 2>/dev/null }
__hopline_precmd() { { __hopline_enter __hopline_prompt "$?" } 2>/dev/null }
__hopline_preexec() { { __hopline_enter __hopline_started "${1-}" } 2>/dev/null }
__hopline_summon() { __hopline_enter __hopline_fetch }

command -p rm -rf "$ZDOTDIR"
unset ZDOTDIR
typeset -g __hopline_stage= __hopline_restore= __hopline_exec= __hopline_exported= __hopline_wraps=0
__hopline_announce
# Unlike an entry in precmd_functions, this outlives whatever the start-up files assign.
sched +0 __hopline_enter __hopline_start
