# shellcheck shell=sh disable=SC2154,SC2317
# Stands in for boot.sh, so that a launcher only says whether its shell would be followed.
__hopline_plain() {
    printf '%s\n' "$1"
    exit 1
}
__hopline_offer() { :; }
__hopline_arrive() {
    [ -z "$__hopline_folder" ] || rm -r "$__hopline_folder"
    exit 0
}
__hopline_folder=
command -v "$__hopline_shell" >/dev/null || __hopline_plain "there is no $__hopline_shell"
