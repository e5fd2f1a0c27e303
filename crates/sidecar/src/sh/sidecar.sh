#!/bin/sh
# Starts the host's sshd or Dropbear for one connection, and sees it off. Runs as the switched user,
# in a session of its own, with an empty environment and a fixed PATH.
#
# usage: sidecar.sh SHELL_PID SEARCH_PATH CLIENT_KEY PORTS
# Prints one line: `ready PORT HOST_KEY` or `failed REASON`.
#
# The listener and the folder last until the client is in, 30 seconds at most. The connection lasts
# no longer than the shell. This script ends with the server's last process.
shell=$1 search=$2 client_key=$3 ports=$4

fail() {
    printf 'failed %s\n' "$1" >&3
    exit 1
}

# Succeeds if nobody but root and this user can change $1 or what its path leads to. $2 is `sticky`
# to admit folders such as /tmp, in which others cannot replace what is ours.
trusted() {
    case $1 in /*) ;; *) return 1 ;; esac
    admit=$2
    set -- "$1" "$(readlink -f "$1")"
    for part; do
        while part=${part%/*}; [ -n "$part" ]; do set -- "$@" "$part"; done
    done
    # shellcheck disable=SC2012 # Only modes and owners are read, and small hosts have no find.
    ls -dnL / "$@" 2>&1 | while read -r mode _ owner _; do
        [ "$owner" = 0 ] || [ "$owner" = "$uid" ] || exit 1
        case $admit:$mode in *:?????-??-?* | sticky:d????????t*) ;; *) exit 1 ;; esac
    done
}

# Sets $found to the first trusted program called $1.
find_program() {
    rest=$PATH:/usr/local/sbin:/usr/local/bin:$search:
    while [ -n "$rest" ]; do
        found=${rest%%:*}/$1 rest=${rest#*:}
        if [ ! -f "$found" ] || [ ! -x "$found" ]; then continue; fi
        trusted "$found" && return
        why=${why:-"another user could have changed $found"}
    done
    return 1
}

# Enters a new private folder, in memory if possible, in which the command "$@" made a host key.
make_host_key() {
    for base in /run /dev/shm /tmp /var/tmp "$home"; do
        if [ ! -w "$base" ] || ! trusted "$base" sticky; then continue; fi
        made=$(mktemp -d "$base/hopline-sidecar.XXXXXX") || continue
        cd "$made" && folder=$made &&
            (umask 077 && echo "$client_key" >authorized_keys && "$@") && return
        remove_folder
    done
    fail "$user can write to no folder that would keep a host key safe"
}

# May run twice, and by then another user may have taken the path. So the files go by way of the
# working directory, and nothing is removed recursively.
remove_folder() {
    [ -n "$folder" ] || return
    rm -f key key.pub authorized_keys pid su
    rmdir "$folder"
    folder=
}

children() {
    grep -ls "^PPid:[[:space:]]*$1\$" /proc/[0-9]*/status | cut -d/ -f3
}

# Returns when the shell has ended, or after $1 seconds. USR1 calls the whole guard off. $watched
# keeps only living processes, so that a number that has been used again is never signalled.
await_shell() {
    # Until the first sleep, $! is inherited: in a trial, it is the real server's guard.
    left=$1 inherited=$!
    trap '[ "$!" = "$inherited" ] || kill $!; exit' USR1
    trap 'left=0; [ "$!" = "$inherited" ] || kill $!' TERM HUP
    while [ "$left" != 0 ] && kill -0 "$shell"; do
        sleep 1 &
        wait $!
        [ "$left" -le 0 ] || left=$((left - 1))
        set --
        for pid in $watched; do kill -0 "$pid" && set -- "$@" "$pid"; done
        watched=$*
        [ -n "$watched" ] || exit
    done
}

# Leaves the connections that the listener has accepted in $watched.
close_listener() {
    watched=$(children "$listener")
    kill -KILL "$listener"
    remove_folder
}

# shellcheck disable=SC2086 # $watched is a list.
end_connections() { kill $watched; }

# Reads the server's process id and then its log, to the end, and calls $when_ready once it listens.
# Prints `connected`, `listening` if nobody came in, or else the server's last words.
supervise() {
    trap : PIPE
    read -r listener
    watched=$listener state=starting
    { await_shell 30; close_listener; end_connections; } >/dev/null &
    while read -r line; do
        # Dropbear starts a line with its process id and the time.
        line=${line#\[*\] ??? ?? ??:??:?? }
        case $state:$line in
            'starting:Server listening on '* | 'starting:Not backgrounding'*)
                state=listening last=
                $when_ready
                ;;
            starting:*) last=$line ;;
            'listening:Accepted publickey '* | 'listening:Pubkey auth succeeded '*)
                state=connected first_guard=$!
                close_listener
                { await_shell -1; end_connections; } >/dev/null &
                kill -USR1 $first_guard
                logger -p auth.info -t hopline-sidecar "for the shell with pid $shell: $line"
                ;;
            'listening:Access denied for user '*) kill $! ;;
        esac
    done
    kill -USR1 $!
    echo "${last:-$state}"
}

# shellcheck disable=SC2317 # Called as $when_ready.
announce() { printf 'ready %s %s\n' "$port" "$host_key" >&3; }

# Runs the server "$@" on the first free port until it ends, and fails if it never listened. It is
# not started with `&`, which would make every command under it ignore SIGINT.
serve() {
    for port in $ports; do
        # shellcheck disable=SC2016 # The inner shell expands these.
        end=$(/bin/sh -c 'echo $$; exec "$@"' sh "$@" -p "$bind$port" 2>&1 3>&- | supervise)
        case $end in
            connected | listening) return 0 ;;
            'Cannot bind '* | *'No listening ports'*) ;;
            *) break ;;
        esac
    done
    why="$server did not start: $end"
    return 1
}

# The client's key comes from a command, not a file: sshd would follow a path into a folder that
# another user had made in the place of ours.
serve_sshd() {
    serve "$@" -D -e -f /dev/null -h "$made/key" -o ListenAddress=127.0.0.1 -o PidFile=none \
        -o "AllowUsers=$(printf %s "$user" | tr -c 'A-Za-z0-9._-' '?')" \
        -o AuthenticationMethods=publickey -o AuthorizedKeysFile=none \
        -o "AuthorizedKeysCommand=$echo $client_key" -o "AuthorizedKeysCommandUser=\"$user\"" \
        -o LoginGraceTime=30 -o ClientAliveInterval=10 -o ClientAliveCountMax=3 -o MaxSessions=64 \
        -o AllowTcpForwarding=local -o AllowStreamLocalForwarding=local -o AllowAgentForwarding=no \
        -o PermitUserRC=no -o UseDNS=no -o 'Subsystem=sftp internal-sftp'
}

# In most containers, and under `auditctl --loginuid-immutable`, a process keeps the audit id of the
# person who logged in. pam_loginuid then fails every session of a server started from a login.
audit_id_is_fixed() {
    grep -qs '^session.*requi.*pam_loginuid' /etc/pam.d/sshd &&
        grep -qsvx 0 /proc/self/loginuid && ! (printf 0 >/proc/self/loginuid)
}

# Logs in to a trial server, with the host key as the client's. Only its log's verdict counts.
# shellcheck disable=SC2317 # Called as $when_ready.
knock() {
    "$client" -F /dev/null -i key -o IdentitiesOnly=yes -o BatchMode=yes -o StrictHostKeyChecking=no \
        -o UserKnownHostsFile=/dev/null -o KexAlgorithms=curve25519-sha256 \
        -n -p "$port" "$user@127.0.0.1" true >/dev/null
    kill $!
}

# Announces the real server, but keeps it stopped unless a trial login succeeds meanwhile. The
# client needs two round trips before it has anything to ask of it.
# shellcheck disable=SC2317 # Called as $when_ready.
announce_on_trial() {
    kill -STOP "$listener" && announce && verdict=$(
        folder='' client_key=$host_key when_ready=knock
        serve_sshd "$server" -o UsePAM=yes </dev/null
        echo "$end"
    )
    if [ "$verdict" = connected ]; then kill -CONT "$listener"; else kill $!; fi
}

# sshd cannot run one service's account modules and another's session modules. So a trial login
# asks sshd's whether root may come in, and the real server runs under su's.
serve_sshd_as_su() {
    find_program ssh || fail "without ssh, this host's PAM policy for $user cannot be checked"
    client=$found when_ready=announce_on_trial
    # Before OpenSSH 9.8, the service is the name by which sshd is called.
    serve_sshd "$server" -o UsePAM=yes -o PAMServiceName=su ||
        { ln -s "$server" su && serve_sshd ./su -r -o UsePAM=yes; }
}

serve_openssh() {
    find_program sshd && server=$found && find_program echo && echo=$found &&
        find_program ssh-keygen || return
    make_host_key "$found" -q -t ed25519 -N '' -C '' -f key
    read -r host_key <key.pub
    bind='' when_ready=announce
    if [ "$uid" != 0 ]; then
        # Only root can run PAM's modules.
        serve_sshd "$server"
    elif audit_id_is_fixed; then
        serve_sshd_as_su
    else
        serve_sshd "$server" -o UsePAM=yes
    fi
}

# Its files are named relative to the working directory, which nobody can make anew once it is
# removed. Without -P, Dropbear would overwrite the pid file of the host's own server.
serve_dropbear() {
    find_program dropbear && server=$found && find_program dropbearkey || return
    if ! "$server" -h 2>&1 | grep -q '^-D'; then
        why="this host's Dropbear is older than 2025.87, which added -D"
        return 1
    fi
    make_host_key "$found" -t ed25519 -f key
    host_key=$("$found" -y -f key | grep '^ssh-ed25519 ')
    bind=127.0.0.1: when_ready=announce
    serve "$server" -F -E -s -k -m -r key -D . -P pid -K 10 -W 2097152
}

main() {
    exec 3>&1 </dev/null >/dev/null 4>&- 5>&- 6>&- 7>&- 8>&- 9>&-
    trap 'trap "" HUP PIPE TERM; remove_folder' EXIT
    trap exit TERM HUP PIPE
    cd / || exit
    uid=$(id -u)
    user=$(id -un) || fail "user $uid has no account"
    account=$(getent passwd "$user" || grep "^$user:" /etc/passwd)
    case $account in */nologin | */false)
        fail "the account $user has the shell ${account##*:}, so a server runs no commands for it"
    esac
    home=${account%:*}
    home=${home##*:}
    serve_openssh && exit
    remove_folder
    serve_dropbear && exit
    fail "${why:-this host has neither sshd nor Dropbear}"
}

main
