# shellcheck shell=sh disable=SC2154
# Walks a tree for a host without ripgrep. Which entries are ignored is for the caller to work out.

# A script that prints each argument, a .gitignore file or a .git entry, and the rules that it holds.
# shellcheck disable=SC2016
RULES='for entry; do
    printf "%s\0" "$entry"
    case $entry in */.git) entry=$entry/info/exclude ;; esac
    [ ! -f "$entry" ] || tr -d "\000" <"$entry"
    printf "\0"
done'

# Prints what lies up to $depth levels under the given folders, in three lists that each end in an
# empty field: rules, folders (parents first), regular files.
walk() {
    set -- "$@" -mindepth 1 -maxdepth "$depth"
    [ "$PWD" != / ] || set -- "$@" \( -path ./proc -o -path ./sys -o -path ./dev \) -prune -o
    find "$@" \( -name .git -prune -o -name .gitignore -type f \) -exec sh -c "$RULES" sh {} + 2>/dev/null
    printf '\0'
    find "$@" -name .git -prune -o -type d -print0 2>/dev/null
    printf '\0'
    find "$@" -name .git -prune -o -type f -print0
    printf '\0'
}
