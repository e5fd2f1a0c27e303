# shellcheck shell=sh
# Prints what this host's ssh would do with these arguments, and the files that it would read, as
# far as their names need no more than a tilde expanded. Follows files.sh and control.sh.
# Each program takes milliseconds, so the two sides of each pipe run at the same time.
facts=$(ssh -V 2>&1 </dev/null | {
    id -un 2>/dev/null
    read -r version
    printf /%s "$version"
})
newline='
'
user=${facts%%/*} && user=${user%"$newline"}
# ssh takes the home folder from the user database, not from the environment.
home=
case $user in '' | *[!A-Za-z0-9._-]*) ;; *) eval "home=~$user" ;; esac
case $home in /*) ;; *) home=$HOME ;; esac
section user && printf '%s\n' "$user"
section home && printf '%s\n' "$home"

# Dropbear's client would skip -G and connect.
case ${facts#*/} in
OpenSSH*) ;;
Dropbear*)
    section dropbear
    [ ! -e "$home/.ssh/id_dropbear" ] || echo has a key
    text "$home/.ssh/known_hosts"
    exit 0
    ;;
*) exit 0 ;;
esac

ssh -G -F /dev/null hopline 2>/dev/null </dev/null | {
    section remarks
    { config=$(ssh -G "$@" 2>&3 3>&- </dev/null) || exit 255; } 3>&1
    section config && printf '%s\n' "$config"
    section defaults && cat
    # These are needed only for tokens.
    case $config in *%*) section uid && id -u && section machine && uname -n ;; esac
    set -f
    # `read` would take the lines a byte at a time.
    IFS=$newline
    for setting in $config; do
        name=${setting%% *} value=${setting#* } IFS=' '
        case $name:$value in
        *file:\~/*) value=$home/${value#??} ;;
        esac
        case $name:$value in
        identityfile:*) key "$value"; key "$value-cert.pub" ;;
        certificatefile:*) key "$value" ;;
        *knownhostsfile:*) for file in $value; do text "$file"; done ;;
        controlpath:*) control check "$value" 2>/dev/null && section master ;;
        gssapiauthentication:yes)
            # A login can be given a ticket on a host that has no klist.
            klist -s 2>/dev/null </dev/null
            case $?:${KRB5CCNAME-} in 0:* | 127:?*) section ticket ;; esac
            ;;
        esac
    done
    exit 0
}
