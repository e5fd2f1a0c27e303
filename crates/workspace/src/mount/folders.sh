# shellcheck shell=sh
# Prints the first thousand or so visible folders below $1, relative to it, each ended by a NUL.
cd "$1" && find . -xdev -maxdepth 8 -name '.?*' -prune -o -type d -print0 2>/dev/null | head -c 49152
