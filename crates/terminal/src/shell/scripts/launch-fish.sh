# shellcheck shell=sh disable=SC2154,SC2016
# Starts fish, which reads its own start-up files and then the hooks. They come in the environment,
# since fish cannot close a descriptor that it was given.
case $("$__hopline_shell" --version 2>/dev/null </dev/null) in
*' '[12].* | *' 3.'[0-3].*) __hopline_plain 'fish before 3.4 is not followed' ;;
esac
__hopline_arrive
export __hopline_common __hopline_hooks __hopline_nonce __hopline_programs __hopline_prefix
__hopline_become -C 'echo $__hopline_hooks | source'
