# shellcheck shell=sh disable=SC2154
# Starts a background job and stays to keep its log and record its end. Needs processes.sh,
# launch.sh, folder.sh, `id` and `details`. Answers with one line on standard output.

# Copies the input to log.OFFSET files of 4 to 5 MiB, and keeps the last two. `dd` writes each
# read at once and never reads ahead. On a full disk it drops output; the job must not stall.
keep_log() {
    start=0 size=0 older=''
    while true >>"$dir/log.$start"; do
        dd bs=8192 count=128 >>"$dir/log.$start" || continue
        grown=$(wc -c <"$dir/log.$start")
        [ "$((grown))" != "$size" ] || break
        size=$((grown))
        if [ "$size" -ge 4194304 ]; then
            [ "$older" ] && rm -f "$dir/log.$older"
            older=$start start=$((start + size)) size=0
        fi
    done
    cat >/dev/null
    true >"$dir/drained"
}

supervise() {
    if ! await_start; then
        # The log's keeper may be making a file in the folder until the report ends.
        cat >/dev/null
        rm -rf "$dir"
        refuse "$status" "$remark"
    fi
    identify "$pid"
    true >"$dir/main.$pid.$birth"
    # In a subshell, so that a caller that has gone cannot end this one with SIGPIPE.
    (if inspect; then describe; else echo; fi)
    await_end && true >"$dir/end.$(date +%s).$status.$signal"
}

claim() {
    mkdir "$1"
    dir=$1/$id
    is_private "$1" && mkdir "$dir" || return
    identify $$
    printf '1 %s %s %s %s\n' $$ "$birth" "$now" "$details" >"$dir/job" && return
    rm -rf "$dir"
    return 1
}

exec </dev/null 2>/dev/null
cd / || exit
each_root claim || refuse nowhere
{ launch 4>&1 5>&1 >&6 6>&- | keep_log; } 6>&1 | supervise
