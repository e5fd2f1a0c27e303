# shellcheck shell=sh
# Waits for the line of a script, and runs it. An empty line is a heartbeat.
#
# $1  seconds of silence after which the link counts as cut
# $2  "owned" if the connection is ours alone
#
# sshd would take hours to notice a silent cut. So the watchdog ends the server's process for this
# one connection, which ends every session on it. It does so only while this shell still waits.
#
# But a cut looks like a laptop that sleeps, and a person's login should outlast that. So on an idle
# connection only SFTP and the waiting shells are ended. Those are known by their descriptor 9.

# Prints the processes whose parent, group and session match $1.
hopline_find() {
    LC_ALL=C grep -als ") [^Z] $1 " /proc/[0-9]*/stat | cut -d/ -f3
}

# Ends SFTP and succeeds, if all else is waiting shells and terminals that run nothing as another user.
# shellcheck disable=SC2046,SC2086
hopline_idle() {
    terminals='' servers=''
    for pid in $(hopline_find "$PPID"); do
        set -- $(sed 's/.*) //' "/proc/$pid/stat")
        if [ "${5:-0}" != 0 ]; then
            terminals=1
            # Where /proc hides other users, their foreground job shows as an empty group.
            [ "$(hopline_find "[0-9]* $6")" ] || return
            for member in $(hopline_find "[0-9]* [0-9]* $4"); do
                # shellcheck disable=SC3067
                [ -O "/proc/$member" ] || [ ! -e "/proc/$member" ] || return
            done
        elif [ ! -e "/proc/$pid/fd/9" ]; then
            case $(tr '\0' ' ' <"/proc/$pid/cmdline") in
            '') ;;
            *sftp-server* | *@internal-sftp*) servers="$servers $pid" ;;
            *) return 1 ;;
            esac
        fi
    done
    [ "$terminals" ] && { kill $servers || :; }
}

while
    (
        # An earlier $! was the last watchdog, which is gone.
        hopline=$!
        trap '[ "$!" = "$hopline" ] || kill -9 $!; wait; exit' TERM
        sleep "$1" &
        wait $! || exit
        trap '' TERM
        kill -0 $$ || exit
        connection=$2
        [ "$2" = owned ] && hopline_idle && connection=spared
        case $connection:$PPID:$(cat "/proc/$PPID/comm" || ps -o comm= -p "$PPID") in
        *:1:*) ;;
        owned:*:sshd | owned:*:sshd-session) kill "$PPID" ;;
        # An older Dropbear stays root, but its commands are all in its process group.
        owned:*:dropbear) kill "$PPID" || kill -s TERM -- "-$PPID" ;;
        esac
        kill $$
    ) </dev/null >/dev/null 2>&1 &
    IFS= read -r hopline || hopline='exit'
    { kill $! && wait $!; } 2>/dev/null
    [ -z "$hopline" ]
do :; done 9</dev/null
unset -f hopline_find hopline_idle
set --
eval "$hopline"
