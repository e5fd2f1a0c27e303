# shellcheck shell=sh disable=SC2154
# Where a user's background jobs live on a host. Needs processes.sh.
#
# Each job has a folder, named by its id. Most facts are the names of empty files, which appear
# atomically and need no room on a full disk:
#
#   job                    one line: FORMAT SUPERVISOR-PID BIRTH STARTED-AT DETAILS
#   main.PID.BIRTH         the job's main process
#   log.OFFSET             the output from that offset on
#   killed                 `kill` was asked for
#   end.TIME.STATUS.SIGNAL how the main process ended
#   drained                the log is complete
#   lost.TIME              when the job was first found gone without an end

umask 077
PATH=$PATH:/usr/bin:/bin
now=$(date +%s) user=$(id -u) host=$(uname -n)
host=${host%%[ /]*}

refuse() {
    echo "refused $*"
    exit
}

# Calls $1 on each place that may hold jobs, until it succeeds. The first two are the same for
# every login and are not shared between hosts, as a home may be.
each_root() {
    "$1" "/var/tmp/hopline-jobs-$user" || "$1" "/tmp/hopline-jobs-$user" ||
        "$1" "$HOME/.hopline-jobs-$host"
}

# Anyone can make a folder in /tmp, so use only one that is ours alone.
# shellcheck disable=SC3067
is_private() {
    [ -d "$1" ] && [ -O "$1" ] && case $(ls -ld "$1") in drwx--[-S]---*) ;; *) false ;; esac
}

# Whether the process $1, born at $2, still runs.
lives() {
    identify "$1" && [ "$birth" = "$2" ] && [ "$state" != Z ]
}

# Reads the job in `dir` into `record`, `alive`, `main`, `main_birth` and `over` (a time, if it is
# over). Life is checked first, so a job that ends meanwhile is never taken for lost.
inspect() {
    read -r record <"$dir/job" || return
    read -r format supervisor supervisor_birth _ <"$dir/job"
    [ "$format" = 1 ] || return
    alive=0 main='' main_birth='' over=''
    lives "$supervisor" "$supervisor_birth" && alive=1
    for file in "$dir"/main.*.*; do
        [ -e "$file" ] || continue
        file=${file##*/main.}
        main=${file%.*} main_birth=${file#*.}
        [ $alive = 0 ] && lives "$main" "$main_birth" && alive=1
    done
    for file in "$dir"/lost.* "$dir"/end.*; do
        [ -e "$file" ] && over=${file#"$dir"/*.} && over=${over%%.*}
    done
    [ "$over" ] || [ $alive = 1 ] || { over=$now && true >"$dir/lost.$now"; }
    return 0
} 2>/dev/null

# Prints the inspected job as `job ID HOST NOW ALIVE FILE... / RECORD`.
describe() {
    printf 'job %s %s %s %s ' "${dir##*/}" "$host" "$now" "$alive"
    for file in "$dir"/*; do printf '%s ' "${file##*/}"; done
    printf '/ %s\n' "$record"
}
