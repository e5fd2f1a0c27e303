# shellcheck shell=bash
# Builds the fleet's images. Each is tagged with a digest of what went into it, so checkouts share
# an image exactly when they agree on it.

: "${checkout:?source setup.sh first}"

digest() {
    sha256sum | cut -c1-12
}

have_image() {
    docker image inspect "$@" >/dev/null 2>&1
}

packages_of() {
    awk -v suite="$1" '/^[a-z]/ && (suite == "trixie" || $2 == suite) { print $1 }' \
        "$checkout/docker/image/packages.txt"
}

base_image_of() {
    echo "hopline-fleet-base:$1-$(packages_of "$1" | sort | digest)"
}

debian_mirror() {
    local mirror
    # shellcheck disable=SC2016 # apt expands it.
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | grep -m1 '^http') || true
    echo "${mirror:-http://deb.debian.org/debian}"
}

build_base_image() {
    local suite=$1 image packages
    image=$(base_image_of "$suite")
    have_image "$image" && return
    packages=$(packages_of "$suite" | paste -sd' ')
    if timeout 120 docker pull -q "debian:$suite-slim" >/dev/null 2>&1; then
        docker build -q -t "$image" --build-arg SUITE="$suite" --build-arg PACKAGES="$packages" - \
            <"$checkout/docker/image/base.Dockerfile" >/dev/null
        return
    fi

    need mmdebstrap
    local archive=$CARGO_TARGET_DIR/fleet/$suite.tar
    as_root mmdebstrap --quiet --variant=essential --include="$packages" --dpkgopt=force-unsafe-io \
        --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/man/*' \
        "$suite" "$archive" "$(debian_mirror)"
    docker import "$archive" "$image" >/dev/null
    rm -f "$archive"
}

build_images() {
    have_image hopline-fleet-{main,bookworm,busybox}:"$FLEET_IMAGE_TAG" && return
    say "building the fleet's images, which takes a few minutes the first time"
    build_base_image bookworm &
    build_base_image trixie
    wait $!
    local target log=$CARGO_TARGET_DIR/fleet/images.log
    for target in main bookworm busybox; do
        docker build --target "$target" -t "hopline-fleet-$target:$FLEET_IMAGE_TAG" \
            --build-arg TRIXIE="$(base_image_of trixie)" --build-arg BOOKWORM="$(base_image_of bookworm)" \
            "$checkout/docker/image" >"$log" 2>&1 || die "the $target image failed to build: $(tail "$log")"
    done
}

FLEET_IMAGE_TAG=$(cat "$checkout"/docker/image/* | digest)
export FLEET_IMAGE_TAG
