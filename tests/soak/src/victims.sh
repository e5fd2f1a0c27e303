# shellcheck shell=sh
# Prints the pid of each process of this $kind on this host. The host's own listener is never one.
for process in /proc/[0-9]*; do
    { read -r pid name _ parent _ _ terminal _ <"$process/stat"; } 2>/dev/null || continue
    case $name in
    '(sshd'* | '(dropbear)')
        # A sidecar descends from a shell, and any other server from the listener alone.
        found=KillServers
        [ "$parent" != 1 ] || continue
        # Without its privileged half a connection goes on, and fails at some later time.
        ! grep -q -F '[priv]' "$process/cmdline" || continue
        while { read -r _ name _ parent _ <"/proc/$parent/stat"; } 2>/dev/null && [ "$parent" != 0 ]; do
            case $name in '(sshd'* | '(dropbear)') ;; *) found=KillSidecars ;; esac
        done
        ;;
    '(sftp-server)') found=KillSftp ;;
    '(bash)' | '(sh)')
        # Of the shells on a terminal, those that a person types into are login shells.
        [ "$terminal" != 0 ] && [ "$(head -c 1 "$process/cmdline")" = - ] || continue
        found=KillShells
        ;;
    *) continue ;;
    esac
    [ "$found" != "${kind:?}" ] || echo "$pid"
done
