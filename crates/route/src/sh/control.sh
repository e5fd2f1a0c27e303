# shellcheck shell=sh
# Gives the order $1 to the ControlMaster whose socket is $2.
#
# If the master hangs up without an answer, ssh goes on to log in to the host that it was given.
# The proxy that fails is what stops it.
control() {
    ssh -F /dev/null -o ProxyCommand=false -S "$(printf %s "$2" | sed 's/%/%%/g')" -O "$1" hopline
} </dev/null
