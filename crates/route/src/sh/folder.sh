# shellcheck shell=sh
# Sets $folder to a private folder named $2, in the first place where `$1 FOLDER` succeeds.
#
# No other user can rename what is in such a place. Its name is plain, and short enough for a socket.
# shellcheck disable=SC3067,SC3066,SC3065 # Every sh in use has -O and -k.
private_folder() {
    for folder in "${XDG_RUNTIME_DIR-}" "${TMPDIR-}" /tmp /dev/shm /var/tmp "${HOME-}"; do
        case $folder in '' | [!/]* | *[!A-Za-z0-9_./-]*) continue ;; esac
        [ ${#folder} -le 56 ] || continue
        [ -O "$folder" ] || [ -k "$folder" ] || continue
        folder=${folder%/}/$2
        "$1" "$folder" && return
    done
    return 1
}
make_it() { mkdir -m 700 "$1" 2>/dev/null; }
# shellcheck disable=SC3067
find_it() { [ -d "$1" ] && [ -O "$1" ] && [ ! -L "$1" ]; }
