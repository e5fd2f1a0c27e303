# shellcheck shell=sh disable=SC2154
# Describes files, in three fields each: "MODE:SIZE:TIME:LINKS:UID:GID:USER:GROUP:", the name, and
# the target of a symbolic link.

FORMAT=%A:%s:%Y:%h:%u:%g:%U:%G:
BSD_FORMAT=%Sp:%z:%m:%l:%u:%g:%Su:%Sg:

# describe PATH [-L]
describe() {
    (examine $FORMAT $BSD_FORMAT ${2:+"$2"} "$1") || return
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

# names DIRECTIVE DATABASE: a field of "NAME:ID" lines for the owners or groups in this folder.
names() {
    find . -maxdepth 1 -printf "$1\n" 2>/dev/null | sort -u | xargs getent "$2" | cut -d: -f1,3
    printf '\0'
}

# Prints two fields, with the names of any users and groups that the entries give only by number,
# then describes what is in $path.
list_path() {
    if [ ! -d "$path" ]; then
        stat "$path" >/dev/null && printf '\0\0' && describe "$path"
        exit
    fi
    enter "$path"
    if command -v getent >/dev/null && find . -prune -printf '' 2>/dev/null; then
        # find would look a name up again for each entry, which can mean a call to an LDAP server.
        names %U passwd
        names %G group
        exec find . -ignore_readdir_race -mindepth 1 -maxdepth 1 -printf '%M:%s:%T@:%n:%U:%G:::\0%f\0%l\0'
    fi
    printf '\0\0'
    # stat cannot print a NUL, but no name holds a slash: "./NAME//" turns into the right fields.
    if stat -c %s . >/dev/null 2>&1; then set -- -c "$FORMAT%n//"; else set -- -f "$BSD_FORMAT%N//"; fi
    find . -mindepth 1 -maxdepth 1 ! -type l -exec stat "$@" {} + | tr / '\000'
    for entry in ./* ./.[!.]* ./..?*; do
        [ ! -L "$entry" ] || describe "$entry"
    done
}
