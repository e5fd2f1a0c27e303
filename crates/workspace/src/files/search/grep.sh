# shellcheck shell=sh disable=SC2154
# Prints an empty field, then the lines that match $pattern in the files given as arguments, which
# are under $path. The pattern is piped to grep, since other users can read a command's arguments.

cd -P "$path" || exit
printf '\0'

# BusyBox accepts -I, to skip binary files, and ignores it. Only files with a match are looked into.
if [ "$binary" = -I ] && printf 'a\0\n' | grep -qI a; then
    newline='
'
    hits=$newline$(printf '%s\n' "$pattern" | grep -lE -f - "$@"; echo .)
    text=
    index=0
    for file; do
        index=$((index + 1))
        case $hits in *"$newline$file$newline"*) ;; *) continue ;; esac
        [ -n "$(head -c 65536 "$file" | tr -cd '\000' | tr '\000' x)" ] || text="$text \"\${$index}\""
    done
    [ -n "$text" ] || exit 0
    eval "set -- $text"
fi

printf '%s\n' "$pattern" | grep -HnE "$binary" -C "$context" -f - "$@" &
attend
