#!/bin/sh
# engine.sh DATA RUN GROUP: a Docker engine, to be run as root in a fresh network namespace.
set -eu
exec >"$1/engine.log" 2>&1
cd /
ip link set lo up
echo '{}' >"$2/daemon.json"
# Small subnets, because the default pool runs out at ten fleets.
exec dockerd --config-file "$2/daemon.json" --data-root "$1/docker" --exec-root "$2/exec" \
    --pidfile "$2/docker.pid" --host "unix://$2/docker.sock" --group "$3" \
    --default-address-pool base=10.213.0.0/16,size=24
