#!/bin/sh
# Runs as the caller before a switch, and tells by its status whether the longer command line would
# open the shell just as the typed one does. A denied command is logged as an incident and cannot be
# tried again without a second password, so the question is asked first.
#
# usage: check.sh FORM USER WHOSE_SHELL ARGUMENT...
# USER is empty if none was typed. The arguments are those of su, or else of the shell.
form=$1 user=$2 whose=$3
shift 3

# The statuses, which command_line.rs reads. Any other is that of a failed authentication.
follow=0 follow_bash=10 follow_zsh=11 denied=20 odd_shell=21 odd_su=22

if [ "$whose" = caller ]; then
    shell=${SHELL:-unset}
else
    name=${user:-root}
    shell=$(getent passwd "${name#\#}" 2>/dev/null || grep "^$name:" /etc/passwd)
    shell=${shell##*:}
fi

# A menu or a restricted shell would not run the stub. With no such user, or with one who cannot log
# in, the program fails just as it would have.
case ${shell##*/} in
    bash | zsh | fish | sh | ash | dash | ksh | ksh93 | mksh | csh | tcsh) ;;
    '' | nologin | false) [ "$form" = sudo ] && exit $follow ;;
    *) exit $odd_shell ;;
esac

case $form in *su)
    # Only these two pass arguments to the shell and still leave it the controlling terminal.
    [ -e /etc/pam.d/su-l ] || case $(su --help 2>&1) in
        *--session-command* | *BusyBox*) ;;
        *) exit $odd_su ;;
    esac
    case $shell in
        */bash) follow=$follow_bash ;;
        */zsh) follow=$follow_zsh ;;
    esac
esac

lists() { sudo -n -l "$@" >/dev/null 2>&1; }

case $form in
    doas)
        [ -r /etc/doas.conf ] || exit $follow
        doas -C /etc/doas.conf ${user:+-u "$user"} -- "$shell" "$@" >/dev/null 2>&1 || exit $denied
        ;;
    sudo)
        # If even the list needs a password, go ahead: asking for it here would make two prompts
        # wherever sudo remembers none, and a rule for a shell with no arguments is rare.
        lists ${user:+-u "$user"} -- "$shell" "$@" || ! lists || exit $denied
        ;;
    sudo-su)
        lists -- su "$@" && exit $follow
        lists && exit $denied
        # Rules for one exact su command are common, so here the password comes first, but for the
        # groups that may run anything by convention. Ctrl+C is for sudo to answer.
        case " $(id -Gn) " in *' sudo '* | *' wheel '* | *' admin '*) exit $follow ;; esac
        trap : INT
        rules=$(sudo -l) || exit
        lists -- su "$@" && exit $follow
        lists && exit $denied
        # sudo remembers no password, so the list is all there is to go by.
        printf '%s\n' "$rules" | grep -q '[):] ALL$' || exit $denied
        ;;
esac
exit $follow
