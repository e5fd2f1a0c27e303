# shellcheck shell=sh disable=SC2154,SC2016
# Starts bash with the hooks on descriptor 9. `--posix --norc` keeps a bash that is only a
# stepping stone from reading start-up files.
"$__hopline_shell" --posix --norc -c '((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 404))' ||
    __hopline_plain 'bash before 4.4 is not followed'
__hopline_offer
__hopline_arrive
[ -n "$__hopline_login" ] || __hopline_become --rcfile /dev/fd/9

# A login bash ignores --rcfile, but in POSIX mode it reads $ENV and nothing else.
[ -z "${ENV+set}" ] || export __hopline_env="$ENV"
ENV=/dev/fd/9 exec "$__hopline_shell" --posix --norc -c 'exec -a "-${0##*/}" "$0" --posix' "$__hopline_shell"
