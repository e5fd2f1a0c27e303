# shellcheck shell=sh
# shellcheck disable=SC2154 # folder.sh sets $folder.
# Keeps key files in an ssh-agent of our own until standard input ends. Follows folder.sh.
#
# $1     a name for the private folder
# $2     the person's agent, if keys that get used are to be added to it
# $3...  the key files
#
# Prints the agent's socket, then a line for each file: "loaded", "locked" or ssh-add's complaint.
# Then answers each pair of lines, a file's number from 1 and a passphrase, in the same way.
private_folder make_it "$1" || exit
theirs=$2
shift 2
trap 'trap "" HUP INT PIPE TERM; rm -rf "$folder"' EXIT
trap exit HUP INT PIPE TERM
# With no terminal and no display, ssh-add reads a passphrase from standard input.
unset DISPLAY WAYLAND_DISPLAY SSH_ASKPASS_REQUIRE

load() {
    if said=$(printf '%s\n' "$3" | SSH_AUTH_SOCK=$1 ssh-add -k -- "$2" 2>&1); then
        echo loaded
    else
        case $said in
        *'Enter passphrase'*) echo locked ;;
        *UNPROTECTED*) echo bad permissions ;;
        *) printf '%s\n' "$said" | tail -n 1 ;;
        esac
    fi
}

exec 3<&0
ssh-agent -D -s -t 300 -a "$folder/agent" </dev/null 2>/dev/null 3<&- | {
    # The second line is "echo Agent pid N;".
    read -r _ && read -r _ _ _ agent || exit
    trap 'trap "" HUP INT PIPE TERM; kill "${agent%;}"' EXIT
    trap exit HUP INT PIPE TERM
    printf '%s\n' "$folder/agent"
    for file; do load "$folder/agent" "$file" ''; done
    while read -r number && IFS= read -r passphrase; do
        eval "file=\${$number}"
        [ -z "$theirs" ] || load "$theirs" "$file" "$passphrase" >/dev/null
        load "$folder/agent" "$file" "$passphrase"
    done <&3
}
