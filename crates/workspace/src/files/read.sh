# shellcheck shell=sh disable=SC2154
# Prints two fields, "SIZE BLOCKS MODE" and the version, then a range of the file $path.
# If the file has more than $most bytes, prints only an empty field.

require_file "$path"
exec 3<"$path"
facts=$(examine '%s %b %a' '%z %b %Lp' -L "$path") || exit
if [ -n "$most" ] && [ "${facts%% *}" -gt "$most" ]; then
    printf '\0'
    exit
fi
printf '%s\0' "$facts"
# Taken before the content, so that a change in between makes the version stale and never too new.
[ -z "$versioned" ] || version "$path" || exit
printf '\0'

case $range in
bytes)
    # dd moves the offset that it shares with the reader below, without reading up to it.
    if [ "$skip" != 0 ]; then
        [ "${facts%% *}" = 0 ] || [ "${facts%% *}" -gt "$skip" ] || exit 0
        dd bs=1 skip="$skip" count=0 <&3 || exit
    fi
    if [ -n "$count" ]; then head -c "$count" <&3 & else cat <&3 & fi
    attend
    ;;
lines)
    if [ -z "$count" ]; then
        tail -n "+$((skip + 1))" <&3 &
        attend
        exit
    fi
    # A pipeline has the status of its last command only, so the reader's is passed around it.
    exec 4>&1
    status=$({ {
        head -n "$((skip + count))" <&3 &
        attend
        echo $? >&5
    } | tail -n "+$((skip + 1))" >&4; } 5>&1) || exit
    exit "$status"
    ;;
last)
    tail -n "$count" <&3 &
    attend
    ;;
esac
