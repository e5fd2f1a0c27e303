# shellcheck shell=sh disable=SC2086
# Runs in the stub, with globbing off. Reads a second answer faster than `read` can, spells out its
# two abbreviations, and runs it. Nothing is sent behind that answer, so `head` swallows nothing.
_line=$(command -p head -n 1 2>/dev/null) || IFS= read -r _line
_line=$(IFS='~' && printf '%s__hopline_' $_line)
_line=$(IFS='^' && printf '%s\\0047\\0134\\0047\\0047' ${_line#*\'})
eval "$(printf %b "${_line%\'*}")"
