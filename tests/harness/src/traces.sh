# shellcheck shell=sh
# Prints a line for each listener, mount and file that a visitor could have left on this host.
cat /proc/net/tcp /proc/net/tcp6 2>/dev/null | awk '$4 == "0A" { print "tcp listener", $2, "of uid", $8 }'
awk '$4 == "00010000" { print "unix listener", $8 }' /proc/net/unix
awk '{ print "mount", $2 }' /proc/mounts

# What a plain login or sudo leaves is not ours.
find /tmp /var/tmp /run /dev/shm /home /root /etc/ssh /etc/dropbear /etc/sudoers.d -xdev 2>/dev/null |
    grep -v -E '/\.[a-z]*_history$|/\.sudo_as_admin_successful$|^/run/(sudo|mount|motd\.dynamic|utmp)' |
    sed 's/^/file /'
md5sum /root/.ssh/authorized_keys /home/*/.ssh/authorized_keys 2>/dev/null | sed 's/^/content /'
