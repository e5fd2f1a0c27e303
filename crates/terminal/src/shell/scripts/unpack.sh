# shellcheck shell=sh disable=SC2015,SC2086
# Runs in the stub, with globbing off. Reads a second answer, spells out its two abbreviations, and
# runs it.
#
# Small shells `read` a byte at a time, so `head` is faster, and nothing follows for it to swallow.
# The others read a terminal in blocks, and already hold the start of the answer.
[ -z "${BASH_VERSION-}${KSH_VERSION-}${ZSH_VERSION-}" ] && _line=$(command -p head -n 1 2>/dev/null) ||
    IFS= read -r _line
_line=$(IFS='~' && printf '%s__hopline_' $_line)
_line=$(IFS='^' && printf '%s\\0047\\0134\\0047\\0047' ${_line#*\'})
eval "$(printf %b "${_line%\'*}")"
