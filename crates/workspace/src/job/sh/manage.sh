# shellcheck shell=sh disable=SC2154
# What can be done to background jobs once they have started. Needs folder.sh.

# The last job takes the root with it.
delete() {
    rm -rf "$dir" && { rmdir "${dir%/*}" || true; }
}

visit() {
    inspect || return
    if [ "$alive" = 0 ] && [ $((now - over)) -gt 604800 ]; then delete; else describe; fi
}

sweep() {
    is_private "$1" || return
    if [ "$ids" ]; then
        for id in $ids; do dir=$1/$id && visit; done
    else
        for dir in "$1"/*; do visit; done
    fi
    return 1
}

# Describes the jobs named, or else all, and then names the host. Jobs that have been over for a
# week are removed instead.
list_jobs() {
    ids=$*
    each_root sweep
    echo "end $host"
}

holds_job() {
    dir=$1/$id
    [ -d "$dir" ] && is_private "$1" && inspect
}

find_job() {
    id=$1
    each_root holds_job || refuse missing
}

# Prints the job $1, `log OFFSET SIZE`, and up to $3 bytes of its log from the offset $2, or from
# the oldest byte that is kept.
read_log() {
    find_job "$1"
    describe
    first='' last=0 start=''
    for file in "$dir"/log.*; do
        file=${file##*.}
        [ "$file" -ge "$last" ] && last=$file
        [ "$file" -le "${first:-$file}" ] && first=$file
        [ "$file" -le "$2" ] && [ "$file" -ge "${start:-0}" ] && start=$file
    done 2>/dev/null
    offset=$2
    [ "$start" ] || start=${first:-0} offset=${first:-0}
    # A part that was dropped just now reads as empty, and the caller asks again.
    size=$(wc -c <"$dir/log.$last")
    echo "log $offset $((last + ${size:-0}))"
    tail -c "+$((offset - start + 1))" "$dir/log.$start" | head -c "$3"
}

kill_job() {
    find_job "$1"
    if [ ! "$over" ] && [ "$main" ]; then
        true >"$dir/killed"
        terminate "$main" "$main_birth" || refuse survivors
    fi
    echo end
}

remove_job() {
    find_job "$1"
    [ "$over" ] || refuse running
    delete && echo end
}
