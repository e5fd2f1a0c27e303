# shellcheck shell=sh
# Waits for the line of a script, and runs it. An empty line is a heartbeat.
#
# $1  seconds of silence after which the link counts as cut
# $2  "owned" if the connection is ours alone
#
# sshd would take hours to notice a silent cut. So the watchdog ends the server's process for this
# one connection, which ends every session on it. It does so only while this shell still waits.
while
    (
        # An earlier $! was the last watchdog, which is gone.
        hopline=$!
        trap '[ "$!" = "$hopline" ] || kill -9 $!; wait; exit' TERM
        sleep "$1" &
        wait $! || exit
        trap '' TERM
        kill -0 $$ || exit
        case $2:$PPID:$(cat "/proc/$PPID/comm" || ps -o comm= -p "$PPID") in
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
do :; done
set --
eval "$hopline"
