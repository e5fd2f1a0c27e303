# shellcheck shell=sh disable=SC2034
# Begins every script of the file tools. Paths in variables are absolute, so none looks like an option.
# A script fails with one of the statuses below, or with a utility's message in the C locale.

export LC_ALL=C PATH
unset CDPATH GREP_OPTIONS POSIXLY_CORRECT TAR_OPTIONS

IS_A_FOLDER=80 NOT_A_FILE=81 CHANGED=82 INCOMPLETE=83 CONFLICT=84 DAMAGED=85

# examine FORMAT BSD_FORMAT STAT_ARGUMENT...: for a subshell, which it replaces to save a process.
if [ -e /proc/self/stat ] || stat -c %s / >/dev/null 2>&1; then
    examine() { format=$1 && shift 2 && exec stat -c "$format" "$@"; }
else
    examine() { format=$2 && shift 2 && exec stat -f "$format" "$@"; }
fi

# Ends the script unless $1 is a regular file. Merely opening a FIFO or a device can block or act.
require_file() {
    [ -f "$1" ] && return
    [ -d "$1" ] && exit $IS_A_FOLDER
    stat -L "$1" >/dev/null || exit
    exit $NOT_A_FILE
}

# Enters the folder $1, or ends the script with the kernel's reason, which `cd` may keep to itself.
enter() {
    [ -r "$1/." ] || { stat "$1/." >/dev/null && true <"$1/."; } || exit
    cd -P "$1" || exit
}

# Prints a checksum that changes when the file $1 does. Timestamps miss a quick rewrite, so it is
# taken of the content, unless that would make a small range of a large file costly.
version() {
    digest='md5sum'
    command -v cksum >/dev/null && digest='cksum'
    identity=$(examine '%s %i %y %z' '%z %i %Fm %Fc' -L "$1") || return
    case ${identity%% *} in
    0 | ????????*) echo "$identity" | $digest ;;
    *) $digest <"$1" ;;
    esac
}

# Waits for the command that was just put in the background, and ends it if the caller goes away:
# without a terminal, a closed channel sends no signal.
attend() {
    worker=$!
    { read -r _ <&9 || kill "$worker"; } >/dev/null 2>&1 &
    wait "$worker"
    set -- $?
    kill $! 2>/dev/null
    return "$1"
} 9<&0
