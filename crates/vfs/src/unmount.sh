#!/bin/sh
# Waits for the end of its input, then detaches the mount at $1 and removes the mount point.
# The daemon holds that input open, so this also runs when the daemon is killed.
trap '' HUP INT TERM
read -r _
fusermount3 -uz -- "$1" || fusermount -uz -- "$1" || umount -l "$1" || umount -f "$1"
# Never anything recursive: if the mount is still there, the files below are the host's.
rmdir -- "$1"
