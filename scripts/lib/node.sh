# shellcheck shell=bash
# Node and the Pi package's development dependencies. Node is kept inside the checkout, where the
# fleet's laptop can run it, and Debian's is too old for Pi.

: "${checkout:?source setup.sh first}"

node_home=$CARGO_TARGET_DIR/fleet/node

install_node() {
    say "installing Node in $node_home"
    rm -rf "$node_home"
    if have micromamba; then
        micromamba create -q -y -p "$node_home" -c conda-forge 'nodejs>=22.19' >&2
        return
    fi
    need curl
    local version=v22.19.0 machine
    machine=$(uname -m | sed 's/x86_64/x64/; s/aarch64/arm64/')
    mkdir -p "$node_home"
    curl -fsSL "https://nodejs.org/dist/$version/node-$version-linux-$machine.tar.gz" |
        tar -xz --strip-components=1 -C "$node_home"
}

# Each step leaves its stamp last, so that one which was cut short is done again.
install_packages() {
    if [[ ! -e $node_home/installed ]]; then
        install_node
        touch "$node_home/installed"
    fi
    local stamp=$checkout/node_modules/.installed-lock
    cmp -s "$checkout/package-lock.json" "$stamp" && return
    say "installing Pi and the TypeScript tools"
    (cd "$checkout" && with_node npm ci --ignore-scripts --no-audit --no-fund >&2)
    cp "$checkout/package-lock.json" "$stamp"
}

need_node() {
    locked node install_packages
}

# with_node COMMAND...: conda-forge's folder has other programs too, so it is not left on the PATH.
with_node() {
    PATH=$node_home/bin:$PATH "$@"
}
