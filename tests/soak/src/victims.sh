# shellcheck shell=sh
# Prints the pid of each process of this $kind on this host. The host's own listener is never one.
for process in /proc/[0-9]*; do
    { read -r pid name _ parent _ _ terminal _ <"$process/stat"; } 2>/dev/null || continue
    case $name in
    '(sshd'* | '(dropbear)')
        # Without its privileged half a connection goes on, and fails at some later time.
        ! grep -q -F '[priv]' "$process/cmdline" || continue
        # The host's own servers descend from its listener, by way of servers alone.
        top=$pid
        while [ "$parent" != 1 ] && grep -q -x -E 'sshd.*|dropbear' "/proc/$parent/comm"; do
            top=$parent
            read -r _ _ _ parent _ <"/proc/$top/stat" || continue 2
        done
        found=KillSidecars
        if [ "$parent" = 1 ] && grep -q -E '\[listener\]|/etc/dropbear' "/proc/$top/cmdline"; then
            [ "$top" != "$pid" ] || continue
            found=KillServers
        fi
        ;;
    '(sftp-server)') found=KillSftp ;;
    '(bash)' | '(sh)')
        # Of the shells on a terminal, those that a person types into are login shells.
        if [ "$terminal" = 0 ] || [ "$(head -c 1 "$process/cmdline")" != - ]; then continue; fi
        found=KillShells
        ;;
    *) continue ;;
    esac
    [ "$found" != "${kind:?}" ] || echo "$pid"
done
