# shellcheck shell=sh
# Says hello, and runs the line with which the daemon answers. What precedes that is type-ahead.
# $0 is the nonce. Lines are joined with spaces, so each command ends in a semicolon.
_modes=$(command -p stty -g) || exec "$SHELL" -l;
command -p stty raw -echo;
printf '\033]7770;%shello%s;%s%s\007' "$0" "$0" "$SHELL" "$0";
while IFS= read -r _line; do
    _ahead=$_ahead${_line%%" #$0"*};
    case $_line in *" #$0"*) eval "$(eval "printf %b ${_line#*"$0"}")";; esac;
    _ahead=$_ahead$(printf '\r');
done;
