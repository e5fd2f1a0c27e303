# shellcheck shell=sh disable=SC2154
# Prints a marker: its kind, then its fields. It goes to the terminal through standard input, which
# is the descriptor least often redirected, and in one write, so that no other output splits it.
__hopline_mark() {
    __hopline_text=$1
    shift
    case $* in *"$__hopline_newline"*) __hopline_text=$__hopline_text$__hopline_newline ;; esac
    for __hopline_field; do
        __hopline_text="$__hopline_text$__hopline_token;$__hopline_field"
    done
    printf '\033]7770;%s%s%s\007' "$__hopline_token" "$__hopline_text" "$__hopline_token" >&0
    # Under `set -a` it would be exported, with the secret in it.
    unset -v __hopline_text __hopline_field
}

# Until the shell has announced a secret of its own, the nonce vouches for markers.
__hopline_token=$__hopline_nonce
__hopline_newline='
'
