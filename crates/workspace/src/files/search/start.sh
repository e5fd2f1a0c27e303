# shellcheck shell=sh disable=SC2154
# Starts a search of $path. The arguments are for ripgrep, which is sent $pattern. Prints a field,
# "file" or "folder", and one that says how the search goes on:
#   rg    then what each of ripgrep's names starts with, and its output;
#   walk  then the folder's real path, the rules from above it, and the first levels of the walk;
#   grep  and no more, since the one file is for grep.sh.

# ripgrep START OPERAND OPTION...: does the search and ends the script, if there is a ripgrep that
# is new enough for the options and the pattern's syntax.
ripgrep() {
    start=$1 operand=$2
    shift 2
    set -- "$@" --no-config --null --hidden --no-ignore-dot --no-ignore-global --no-ignore-messages
    rg=$(PATH=$user_path && command -v rg) || return
    printf '%s\n' "$pattern" | "$rg" "$@" /dev/null >/dev/null 2>&1
    [ $? -le 1 ] || return
    printf 'rg\0%s\0' "$start"
    printf '%s\n' "$pattern" | "$rg" "$@" "$operand" &
    attend
    exit
}

# Whether a folder above has a rule with a slash before its end. Some versions of ripgrep match such
# a rule against the wrong path.
anchored_above() {
    set --
    above=${PWD%/}
    while [ "$above" != "$top" ]; do
        above=${above%/*}
        set -- "$@" "$above/.gitignore" "$above/.git/info/exclude"
    done
    [ $# != 0 ] && grep -qsE '^([^#].*)?/[^[:space:]]' "$@"
}

if [ ! -d "$path" ]; then
    require_file "$path"
    true <"$path" || exit
    printf 'file\0'
    ripgrep "${path%/*}/" "$path" "$@" --text
    printf 'grep\0'
    exit
fi
enter "$path"
printf 'folder\0'

top=${PWD%/}
until [ -e "$top/.git" ] || [ -z "$top" ]; do top=${top%/*}; done
# Told not to require a repository, ripgrep also obeys .gitignore files from above one.
[ -e "$top/.git" ] || set -- "$@" --no-require-git
if [ "$PWD" = / ]; then
    ripgrep ./ ./ "$@" -g '!.git' -g '!/proc' -g '!/sys' -g '!/dev'
elif ! anchored_above; then
    ripgrep "$PWD/" "$PWD/" "$@" -g '!.git'
fi

set --
above=${PWD%/}
while [ "$above" != "$top" ]; do
    above=${above%/*}
    [ ! -f "$above/.gitignore" ] || set -- "$@" "$above/.gitignore"
    [ ! -e "$above/.git" ] || set -- "$@" "$above/.git"
done
printf 'walk\0%s\0' "$PWD"
sh -c "$RULES" sh "$@" 2>/dev/null
walk .
