# shellcheck shell=sh disable=SC2034
# Finds what can wait for a job and tell of any signal: util-linux's setsid from 2.31, or BusyBox's time.
if PATH=$PATH:/usr/bin:/bin setsid -fwV; then
    hopline_waiter=setsid
elif PATH=$PATH:/usr/bin:/bin busybox time -f '' true; then
    hopline_waiter=busybox
else
    hopline_waiter=
fi </dev/null >/dev/null 2>&1
