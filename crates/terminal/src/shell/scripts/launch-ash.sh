# shellcheck shell=sh disable=SC2154
# Starts BusyBox's ash with the hooks in place of $ENV, on descriptor 9.
case $("$__hopline_shell" --help 2>&1 </dev/null) in
BusyBox*) ;;
*) __hopline_plain "${__hopline_shell##*/} is not a shell that is followed, unless it is BusyBox's" ;;
esac

# A login shell reads its profiles first. Where they might set ENV or pass ours on, the shell is not
# started as one, and the hooks read them instead.
if [ -n "$__hopline_login" ] && {
    command -p grep -qsE '^([^#]*[^#[:alnum:]_])?ENV=' /etc/profile /etc/profile.d/* "$HOME/.profile" ||
        command -p grep -qsE '^([^#]*[;&|[:blank:]])?(\.|source|exec)[[:blank:]]' "$HOME/.profile"
}; then
    __hopline_hooks="__hopline_profiles=1$__hopline_newline$__hopline_hooks"
    __hopline_profiles=1
fi
__hopline_offer
__hopline_arrive
[ -z "${__hopline_profiles-}" ] || __hopline_login=
[ -z "${ENV+set}" ] || export __hopline_env="$ENV"
export ENV=/dev/fd/9
__hopline_become
