# shellcheck shell=sh disable=SC2154,SC2016
# Starts zsh with ZDOTDIR at a private folder, since nothing else gets code into a login zsh. The
# .zshenv there removes the folder before any file of the user's is read.

# What ZDOTDIR would have been, as a command. The system's zshenv may set it, and may print.
__hopline_zdotdir=$("$__hopline_shell" -fc '[[ $ZSH_VERSION != ([0-4].*|5.[0-2](|.*)) ]] || exit
    (( ! ${+ZDOTDIR} )) || typeset -p ZDOTDIR >&3' 3>&1 >/dev/null 2>&1 </dev/null) ||
    __hopline_plain 'zsh before 5.3 is not followed'

__hopline_write() {
    printf '%s\n' "$__hopline_common" >"$1/common" &&
        printf '%s\n' "$__hopline_hooks" >"$1/hooks" &&
        printf '%s\n' 'emulate sh +o aliases +o xtrace -c ". \"\$ZDOTDIR/common\""' \
            '. "$ZDOTDIR/hooks"' "$__hopline_zdotdir" \
            '[[ ! -o rcs || ! -r ${ZDOTDIR-$HOME}/.zshenv ]] || . "${ZDOTDIR-$HOME}/.zshenv"' >"$1/.zshenv"
}

for __hopline_folder in "${XDG_RUNTIME_DIR-}" "${TMPDIR-}" /tmp /dev/shm /var/tmp "$HOME"; do
    # Whoever owns the parent could put another folder in the place of ours.
    # shellcheck disable=SC3067
    case $__hopline_folder in
    /tmp | /dev/shm | /var/tmp) ;;
    *) [ -O "$__hopline_folder" ] || continue ;;
    esac
    __hopline_folder=$(command -p mktemp -d "$__hopline_folder/hopline.XXXXXX" 2>/dev/null) || continue
    if ! __hopline_write "$__hopline_folder" 2>/dev/null; then
        command -p rm -rf "$__hopline_folder"
    elif ZDOTDIR=$__hopline_folder "$__hopline_shell" -fc '[[ $ZDOTDIR == "$0" ]]' \
        "$__hopline_folder" >/dev/null 2>&1 </dev/null; then
        __hopline_arrive
        export ZDOTDIR="$__hopline_folder"
        __hopline_become
    else
        command -p rm -rf "$__hopline_folder"
        __hopline_plain "this host's zshenv overrides ZDOTDIR"
    fi
done
__hopline_plain 'zsh needs a folder that can be written, and there is none'
