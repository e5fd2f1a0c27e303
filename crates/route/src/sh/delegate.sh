# shellcheck shell=sh
# shellcheck disable=SC2154 # folder.sh sets $folder.
# Runs ssh as a ControlMaster whose socket lasts as long as this script.
# Follows folder.sh and control.sh.
#
# $1     a name for the private folder
# $2     a pattern that the host key's fingerprint must match; empty if ssh is too old to tell a
#        KnownHostsCommand which key it met
# $3...  ssh's arguments
#
# ControlPersist puts the master in the background, so that the login can end while our own
# sessions are open. It also ends the master if this script is killed outright.
name=$1 pinned=$2
shift 2
other='This is not the host that this route led to before.'
trap : HUP INT QUIT TERM
if private_folder make_it "$name"; then
    # A terminal that dies hangs up more than once, and the second time must not end rm.
    trap 'trap "" HUP INT PIPE TERM; control exit "$folder/ssh" 2>/dev/null; rm -rf "$folder"' EXIT
    set -- -o ControlMaster=yes -o "ControlPath=$folder/ssh" -o ControlPersist=10 "$@"
    # ssh gives up, before it authenticates, if this fails. Its first call names no key.
    check="case \$2 in NONE) ;; $pinned) echo \$0 \$1 >$folder/key; : ;; *) echo $other >&2; false ;; esac"
    [ -z "$pinned" ] || set -- -o "KnownHostsCommand=/bin/sh -c '$check' %t %K %f" "$@"
fi
ssh "$@"
