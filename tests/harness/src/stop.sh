# shellcheck shell=sh
# Ends the Hopline that lives in $sandbox, even a stuck or crashed one, and removes that folder.
: "${sandbox:?}" "${binary:?}"
timeout 20 "$binary" server stop

# This HOPLINE_HOME is the test's own, so whatever has it in its environment was started by the test.
mark=HOPLINE_HOME=$HOPLINE_HOME
unset HOPLINE_HOME
grep -l -z -x -F "$mark" /proc/[0-9]*/environ | cut -d/ -f3 | grep -v -x $$ | xargs -r kill -KILL

awk -v under="$sandbox/" 'index($2, under) == 1 { print $2 }' /proc/mounts | xargs -r -n 1 fusermount3 -u -z
rm -rf --one-file-system "$sandbox"
