# shellcheck shell=sh
# Runs in the stub. Reads a second answer faster than `read` can, spells out its two abbreviations,
# and runs it. Nothing is sent behind that answer, so `head` can swallow nothing.
_line=$(command -p head -n 1 | command -p sed 's/~/__hopline_/g; s/\^/\\0047\\0134\\0047\\0047/g')
eval "$(eval "printf %b ${_line#*"$0"}")"
