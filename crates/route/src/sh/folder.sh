# shellcheck shell=sh
# Sets $folder to a private folder named $2, in the first place where `$1 FOLDER` succeeds.
#
# No other user can rename what is in such a place. Its name is plain, and short enough for a socket.
private_folder() {
    for folder in "${XDG_RUNTIME_DIR-}" "${TMPDIR-}" /tmp /dev/shm /var/tmp "${HOME-}"; do
        case $folder in '' | [!/]* | *[!A-Za-z0-9_./-]*) continue ;; esac
        [ ${#folder} -le 56 ] || continue
        is_guarded "$folder" || continue
        folder=${folder%/}/$2
        "$1" "$folder" && return
    done
    return 1
}
# Whether the folder $1 is root's or ours, and is either sticky or closed to other writers.
# shellcheck disable=SC2046,SC3067,SC3066,SC3065 # The name is plain. Every sh in use has -O and -k.
is_guarded() {
    set -- "$1" $(ls -ldn "$1/." 2>/dev/null)
    [ -O "$1" ] || [ "${4-}" = 0 ] || return
    case ${2-} in d????-??-*) ;; *) [ -k "$1" ] ;; esac
}
make_it() { mkdir -m 700 "$1" 2>/dev/null; }
# shellcheck disable=SC3067
find_it() { [ -d "$1" ] && [ -O "$1" ] && [ ! -L "$1" ]; }
