#!/bin/sh
# Describes the shell that runs it. Its arguments are that shell's $0 and $-.
echo "name: $1"
case $2 in *m*) echo 'job control: on' ;; esac
id
pwd
umask
# shellcheck disable=SC2034 # The other fields are of no interest.
read -r pid name state parent group session terminal foreground rest </proc/$$/stat
[ "$terminal" != 0 ] && [ "$group" = "$pid" ] && [ "$foreground" = "$pid" ] &&
    echo 'a foreground job on a controlling terminal'
grep SigIgn /proc/$$/status
ls -m /proc/self/fd
# These name the connection or its terminal, and so differ between any two logins.
env | grep -v -E '^(SSH_(CLIENT|CONNECTION|TTY)|SUDO_TTY)=' | sort
echo end of description
