#!/bin/sh
# What every host runs: its own set-up script, then the control door. A host is ready once the
# door's socket exists.
set -eu
# shellcheck source=docker/lib.sh
. /fleet/lib.sh

mkdir -p /shared/keys /shared/doors
set_password root
# shellcheck source=/dev/null
. "/fleet/hosts/$host.sh"

exec socat "UNIX-LISTEN:/shared/doors/$host,fork,mode=666" EXEC:'/bin/sh /fleet/door.sh'
