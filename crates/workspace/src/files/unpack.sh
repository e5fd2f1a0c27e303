# shellcheck shell=sh disable=SC2154
# Unpacks a checked archive, holding "tree" and then "complete", and makes $path a copy of the tree.
# Prints an empty field when it is ready for the archive, and at the end one with the path. Nothing
# under $path changes until the whole tree is here, and no symbolic link under it is followed.

present() { [ -e "$1" ] || [ -L "$1" ]; }
real_folder() { [ -d "$1" ] && [ ! -L "$1" ]; }

# merge FROM TO: moves a tree into place. Unless $moving is set, it only looks for conflicts.
merge() {
    if ! present "$2"; then
        [ -z "$moving" ] || mv "$1" "$2" || exit
    elif real_folder "$1"; then
        real_folder "$2" || conflict "$2"
        for entry in "$1"/* "$1"/.[!.]* "$1"/..?*; do
            if present "$entry"; then merge "$entry" "${2%/.}/${entry##*/}"; fi
        done
    elif [ -L "$1" ]; then
        [ -L "$2" ] || [ -f "$2" ] || conflict "$2"
        [ -z "$moving" ] || { rm -f "$2" && mv "$1" "$2"; } || exit
    elif [ -f "$2" ] && [ ! -L "$2" ]; then
        [ -z "$moving" ] || cmp -s "$1" "$2" || (put "$2") <"$1" || exit
    else
        conflict "$2"
    fi
}

aim
path=${path%/.}
path=${path%/}
if absent "$path/"; then
    [ ! -L "$path" ] || conflict "$path"
    nearest_folder "$path"
    top=$path
else
    folder=$path
    top=$path/.
fi

work=$folder/.hopline-$nonce.d
trap 'trap "" HUP INT PIPE TERM; rm -rf "$work"' EXIT
trap 'exit 1' HUP INT PIPE TERM
mkdir -m 700 "$work" && printf '\0' && tar -xmof - -C "$work" || exit
[ -e "$work/complete" ] || exit "$INCOMPLETE"

moving=
merge "$work/tree" "$top"
trap '' HUP INT PIPE TERM
mkdir -p "${top%/*}/" || exit
moving=yes
merge "$work/tree" "$top"
printf '%s\0' "$path"
