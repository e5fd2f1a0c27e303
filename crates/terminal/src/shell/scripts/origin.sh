# shellcheck shell=sh
# Reports the environment that the login shell was given. That shell has already made a
# non-interactive pass over its start-up files, whose exports must not count twice.
# $0 is the nonce. Lines are joined with spaces, so each command ends in a semicolon.
printf '\033]7770;%sorigin\n%s;' "$0" "$0";
command -p cat "/proc/$PPID/environ" 2>/dev/null;
printf '%s\007' "$0";
