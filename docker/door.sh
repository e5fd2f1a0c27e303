#!/bin/sh
# One call at the control door, through which tests act as root without using the SSH under test.
# The caller names a folder that holds `script` and `stdin`, and is answered with the exit status.
# Output goes to files, so that a script may leave a process running.
read -r call
cd / || exit
sh -e -c '. /fleet/lib.sh; . "$0"' "$call/script" <"$call/stdin" >"$call/stdout" 2>"$call/stderr"
echo $?
