# shellcheck shell=bash
# What every script starts with: the checkout, messages, and installing what is missing.

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
# The fleet's laptop sees only the checkout, so builds must land inside it.
export CARGO_TARGET_DIR=$checkout/target
PATH=$PATH:/usr/sbin:/sbin:${CARGO_HOME:-$HOME/.cargo}/bin

say() {
    echo "${0##*/}: $*" >&2
}

die() {
    say "$@"
    exit 1
}

# Prints the comment at the top of the running script.
usage() {
    sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"
}

have() {
    command -v "$1" >/dev/null
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# locked NAME COMMAND...: runs the command while no other checkout of this user's does.
locked() {
    (
        flock 9
        "${@:2}" 9>&-
    ) 9>"/tmp/hopline-fleet-$EUID-$1.lock"
}

apt_install() {
    as_root apt-get update -qq || say "some package lists could not be updated"
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=300 "$@" >&2
}

# need COMMAND[:PACKAGE]...: installs the Debian package of each command that is missing.
need() {
    local wanted packages=()
    for wanted; do
        have "${wanted%:*}" || packages+=("${wanted#*:}")
    done
    ((${#packages[@]})) || return 0
    have apt-get || die "install these first: ${packages[*]}"
    say "installing ${packages[*]}"
    locked apt apt_install "${packages[@]}"
}

need_rust() {
    need cc:build-essential
    # Debian has packaged rustup since version 13.
    have cargo || (need rustup) || die "install Rust first: https://rustup.rs"
    if ! cargo --version >/dev/null 2>&1; then
        rustup default stable || die "install Rust first: https://rustup.rs"
    fi
}
