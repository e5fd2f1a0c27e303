# shellcheck shell=bash
# This checkout's fleet: a Compose project named after the checkout.

# shellcheck source=scripts/lib/setup.sh
. "$(dirname "${BASH_SOURCE[0]}")/setup.sh"
# shellcheck source=scripts/lib/engine.sh
. "$checkout/scripts/lib/engine.sh"
# shellcheck source=scripts/lib/images.sh
. "$checkout/scripts/lib/images.sh"

export FLEET_CHECKOUT=$checkout
project=hopline-$(basename "$checkout" | tr -cd 'a-z0-9')-$(digest <<<"$checkout" | cut -c1-6)
hosts=("$checkout"/docker/hosts/*.sh)

# Holds a digest of the docker/ that the fleet was started from. scripts/lib/in-laptop sets it
# aside while a program runs, so a fleet in which a test was killed halfway is not reused.
export FLEET_STAMP=$CARGO_TARGET_DIR/fleet/stamp
mkdir -p "${FLEET_STAMP%/*}"

fleet_compose() {
    local log=$CARGO_TARGET_DIR/fleet/compose.log
    COMPOSE_HTTP_TIMEOUT=300 compose -p "$project" -f "$checkout/docker/compose.yaml" "$@" >"$log" 2>&1 ||
        die "compose $1 failed: $(tail "$log")"
}

# containers [DOCKER-PS-OPTION...]
containers() {
    docker ps -q --filter "label=com.docker.compose.project=$project" "$@"
}

container_of() {
    containers --filter "label=com.docker.compose.service=$1" | grep . || die "no host named $1 is up"
}

fleet_digest() {
    find "$checkout/docker" -type f -exec sha256sum {} + | sort | digest
}

all_running() {
    (($(containers | wc -l) == ${#hosts[@]}))
}

fleet_down() {
    rm -f "$FLEET_STAMP"
    (fleet_compose down --volumes --remove-orphans --timeout 0) && return
    # Docker can lose count of a network's members, and then keeps it. Such a network serves again.
    [[ -z $(containers --all) ]] || return
    docker volume ls -q --filter "label=com.docker.compose.project=$project" | xargs -r docker volume rm >/dev/null
}

await_doors() {
    local laptop stopped deadline=$((SECONDS + 180))
    laptop=$(containers --all --filter label=com.docker.compose.service=laptop)
    until (($(docker exec "$laptop" ls /shared/doors 2>/dev/null | wc -l) == ${#hosts[@]})); do
        for stopped in $(containers --all --filter status=exited); do
            die "$(docker inspect -f '{{.Config.Hostname}}' "$stopped") failed to start: $(docker logs "$stopped" 2>&1)"
        done
        ((SECONDS < deadline)) || die "the fleet did not become ready"
        sleep 0.3
    done
}

# Starts the fleet, unless a sound one is up. The caller has run need_engine.
fleet_up() {
    [[ $(cat "$FLEET_STAMP" 2>/dev/null) == "$(fleet_digest)" ]] && all_running && return
    locked images build_images
    say "starting the fleet"
    [[ -z $(containers --all) ]] || fleet_down
    fleet_compose up --detach
    await_doors
    fleet_digest >"$FLEET_STAMP"
}

# Waits until no other script is using this checkout's fleet, and keeps it until this one ends.
claim_fleet() {
    need_engine
    exec 8>"$CARGO_TARGET_DIR/fleet/lock"
    flock --nonblock 8 || { say "waiting for another run in this checkout" && flock 8; }
}

# fleet_up_during COMMAND...: starts the fleet while the command, a build, runs.
fleet_up_during() {
    local status=0
    fleet_up &
    "$@" || status=$?
    wait $!
    ((status == 0)) || exit "$status"
    FLEET_LAPTOP=$(container_of laptop)
    export FLEET_LAPTOP
}
