# shellcheck shell=sh
# Becomes an SFTP server, for a host whose SSH server offers none.
for program in \
    /usr/lib/openssh/sftp-server /usr/libexec/openssh/sftp-server /usr/lib/ssh/sftp-server \
    /usr/libexec/ssh/sftp-server /usr/libexec/sftp-server /usr/lib/sftp-server \
    /usr/lib64/misc/sftp-server /usr/local/libexec/sftp-server "$(command -v sftp-server)"; do
    [ -f "$program" ] && [ -x "$program" ] && exec "$program"
done
echo 'there is no sftp-server program' >&2
exit 127
