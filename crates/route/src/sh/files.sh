# shellcheck shell=sh
# Prints files that an ssh config names, each under a heading that carries the mark in $1.
# No byte of a private key is ever printed.
mark=$1
shift
section() { printf '\000%s %s\000' "$mark" "$*"; }

text() {
    section text "$1"
    [ ! -f "$1" ] || cat <"$1"
} 2>/dev/null

public_key() {
    line=
    [ -f "$1" ] && read -r line <"$1"
    case $line in
    ssh-* | ecdsa-* | sk-*) printf '%s\n' "$line" ;;
    *) return 1 ;;
    esac
}

# "private" if the file holds a private key; then the public key or certificate, if it can be had.
key() {
    section key "$1"
    public_key "$1" && return
    [ -f "$1" ] && echo private
    public_key "$1.pub" && return
    [ -f "$1" ] && (
        unset DISPLAY WAYLAND_DISPLAY SSH_ASKPASS_REQUIRE
        ssh-keygen -e -f "$1" </dev/null | ssh-keygen -i -f /dev/stdin
    )
} 2>/dev/null
