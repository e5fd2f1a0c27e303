# shellcheck shell=sh disable=SC2154
# Starts a search of $path. The arguments are for ripgrep, which is sent $pattern. Prints a field
# that says how the search goes on:
#   file  and nothing more;
#   rg    then what each of ripgrep's names starts with, and its output;
#   walk  then the folder's real path, the rules from above it, and the first levels of the walk.

if [ ! -d "$path" ]; then
    require_file "$path"
    true <"$path" && printf 'file\0'
    exit
fi
enter "$path"

top=${PWD%/}
until [ -e "$top/.git" ] || [ -z "$top" ]; do top=${top%/*}; done

# Told not to require a repository, ripgrep also obeys .gitignore files from above one.
[ -e "$top/.git" ] || set -- "$@" --no-require-git
[ "$PWD" != / ] || set -- "$@" -g '!/proc' -g '!/sys' -g '!/dev'
set -- "$@" --no-config --null --hidden -g '!.git' --no-ignore-dot --no-ignore-global --no-ignore-messages

# An old ripgrep, which does not know an option or the pattern's syntax, is passed over.
if rg=$(PATH=$user_path && command -v rg) && {
    printf '%s\n' "$pattern" | "$rg" "$@" /dev/null >/dev/null 2>&1
    [ $? -le 1 ]
}; then
    # Given a relative path, ripgrep before 15 misapplies anchored rules from the folders above.
    start=$PWD/
    [ "$PWD" != / ] || start=./
    printf 'rg\0%s\0' "$start"
    printf '%s\n' "$pattern" | "$rg" "$@" "$start" &
    attend
    exit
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
