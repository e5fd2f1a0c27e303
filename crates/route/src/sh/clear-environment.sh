# shellcheck shell=sh
# Unsets every exported variable but PWD, with builtins only. A word inside a value can look like a
# name; unsetting that too does no harm. `command` keeps a read-only name from ending the
# shell.
set -f
for hopline in $(export -p); do
    case ${hopline%%=*} in
    '' | [0-9]* | *[!A-Za-z0-9_]* | export | OPTIND | PWD) ;;
    *) command unset "${hopline%%=*}" || : ;;
    esac
done 2>/dev/null
unset hopline
set +f
