# shellcheck shell=sh disable=SC2154
# Writes standard input to $path. Prints three fields: the path, whether it is new, its version.

aim
case $path in */ | */. | */..) exit "$IS_A_FOLDER" ;; esac
put "$path"
printf '%s\0%s\0' "$path" "$created"
[ -z "$versioned" ] || version "$path"
printf '\0'
