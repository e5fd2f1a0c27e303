# shellcheck shell=bash
# Finds a Docker engine, or starts one that leaves the machine alone: it has network and mount
# namespaces, a data folder and a socket of its own. It stays up for later runs and other checkouts.

: "${checkout:?source setup.sh first}"

engine_data=/var/lib/hopline-fleet
engine_run=/run/hopline-fleet

engine_answers() {
    docker version >/dev/null 2>&1
}

start_engine() {
    engine_answers && return
    say "starting a Docker engine (log: $engine_data/engine.log)"
    # A killed engine leaves its socket and pid files here.
    as_root rm -rf "$engine_run"
    as_root mkdir -p "$engine_run" "$engine_data"
    as_root setsid --fork unshare --net --mount --propagation slave \
        sh "$checkout/docker/engine.sh" "$engine_data" "$engine_run" "$(id -g)" </dev/null >/dev/null 2>&1
    local deadline=$((SECONDS + 120))
    until engine_answers; do
        ((SECONDS < deadline)) || die "the Docker engine did not start: see $engine_data/engine.log"
        sleep 0.2
    done
}

# Points `docker` at a running engine.
need_engine() {
    need docker:docker.io
    # Debian 13 packages the client apart from the engine.
    need docker:docker-cli
    engine_answers && return
    export DOCKER_HOST=unix://$engine_run/docker.sock
    engine_answers && return
    need dockerd:docker.io ip:iproute2 iptables
    locked engine start_engine
}

compose() {
    if docker compose version >/dev/null 2>&1; then
        docker compose "$@"
    else
        need docker-compose
        docker-compose "$@"
    fi
}
