# shellcheck shell=sh disable=SC2154
# Describes files, in three fields each: "MODE:SIZE:TIME:LINKS:UID:GID:USER:GROUP:", the name, and
# the target of a symbolic link.

FORMAT=%A:%s:%Y:%h:%u:%g:%U:%G:
BSD_FORMAT=%Sp:%z:%m:%l:%u:%g:%Su:%Sg:

# describe PATH [-L]
describe() {
    examine $FORMAT $BSD_FORMAT ${2:+"$2"} "$1" || return
    printf '\0%s\0' "${1##*/}"
    [ -n "$2" ] || [ ! -L "$1" ] || readlink -n "$1"
    printf '\0'
}

# Describes $path, then prints its version if it is a file that can be read.
stat_path() {
    describe "$path" "$follow" || exit
    if [ -f "$path" ] && [ -r "$path" ]; then version "$path"; fi
    printf '\0'
}

# Prints an empty field once $path is open, then describes what is in it.
list_path() {
    if [ ! -d "$path" ]; then
        stat "$path" >/dev/null && printf '\0' && describe "$path"
        exit
    fi
    enter "$path"
    printf '\0'
    if find . -prune -printf '' 2>/dev/null; then
        exec find . -ignore_readdir_race -mindepth 1 -maxdepth 1 -printf '%M:%s:%T@:%n:%U:%G:%u:%g:\0%f\0%l\0'
    fi
    # stat cannot print a NUL, but no name holds a slash: "./NAME//" turns into the right fields.
    if stat -c %s . >/dev/null 2>&1; then set -- -c "$FORMAT%n//"; else set -- -f "$BSD_FORMAT%N//"; fi
    find . -mindepth 1 -maxdepth 1 ! -type l -exec stat "$@" {} + | tr / '\000'
    for entry in ./* ./.[!.]* ./..?*; do
        [ ! -L "$entry" ] || describe "$entry"
    done
}
