# shellcheck shell=sh
# shellcheck disable=SC2154 # folder.sh sets $folder.
# Runs ssh as a ControlMaster whose socket lasts as long as this script. Follows folder.sh.
#
# $1     a name for the private folder
# $2     "record" if ssh can tell a KnownHostsCommand which host key it met
# $3...  ssh's arguments
#
# ControlPersist puts the master in the background, so that the login can end while our own
# sessions are open. It also ends the master if this script is killed outright.
name=$1 record=$2
shift 2
trap : HUP INT QUIT TERM
if private_folder make_it "$name"; then
    trap 'ssh -F /dev/null -S "$folder/ssh" -O exit hopline 2>/dev/null; rm -rf "$folder"' EXIT
    set -- -o ControlMaster=yes -o "ControlPath=$folder/ssh" -o ControlPersist=10 "$@"
    [ "$record" != record ] ||
        set -- -o "KnownHostsCommand=/bin/sh -c 'echo \$0 \$1 >$folder/key; :' %t %K" "$@"
fi
ssh "$@"
