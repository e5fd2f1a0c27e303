# shellcheck shell=sh
# Functions for the hosts' set-up scripts and for scripts sent through the control door.
# They must also work on the BusyBox host.

read -r host </proc/sys/kernel/hostname

# Everyone's password is "correct-horse".
# shellcheck disable=SC2016
password_hash='$6$fleet$LDVa.kgib7mxfBWxHr8DQuvJhvSsAaYLqE8w7kR.fgECPg9Hj3GKebuZQngZ7svAjNM5VH0Ea.bonzLToWAxO0'

home_of() {
    awk -F: -v user="$1" '$1 == user { print $6 }' /etc/passwd
}

address_of() {
    getent ahostsv4 "$1" | awk '{ print $1; exit }' | grep .
}

set_password() {
    sed -i "s|^$1:[^:]*|$1:$password_hash|" /etc/shadow
}

# add_user NAME SHELL [UID]. Only the laptop's user has uid 1000, which may enter /shared.
add_user() {
    uid=${3:-$(awk -F: 'BEGIN { top = 1000 } $3 > top && $3 < 60000 { top = $3 } END { print top + 1 }' /etc/passwd)}
    echo "$1:x:$uid:$uid::/home/$1:$2" >>/etc/passwd
    echo "$1:x:$uid:" >>/etc/group
    echo "$1:$password_hash:::::::" >>/etc/shadow
    cp -R /etc/skel "/home/$1"
    chown -R "$uid:$uid" "/home/$1"
    chmod 700 "/home/$1"
}

remove_user() {
    grep -l "^Uid:.$(id -u "$1")[^0-9]" /proc/[0-9]*/status 2>/dev/null | cut -d/ -f3 |
        xargs -r kill -KILL 2>/dev/null || true
    rm -rf "/home/${1:?}" "/etc/sudoers.d/$1" "/run/sudo/ts/$(id -u "$1")" "/run/sudo/ts/$1"
    sed -i "/^$1:/d" /etc/passwd /etc/group /etc/shadow
}

allow_sudo() {
    echo "$1 ALL=(ALL:ALL) NOPASSWD: ALL" >"/etc/sudoers.d/$1"
}

# The accounts of a server: NAME, who logs in and may use sudo, and svc, who may do neither.
add_accounts() {
    add_user "$1" "${2:-/bin/bash}"
    allow_sudo "$1"
    add_user svc "${2:-/bin/bash}"
}

# append_ssh_file USER NAME: appends standard input to that file in the user's ~/.ssh.
append_ssh_file() {
    folder=$(home_of "$1")/.ssh
    mkdir -p "$folder"
    cat >>"$folder/$2"
    chown -R "$1:$1" "$folder"
    chmod -R go= "$folder"
}

# Hosts start together and pass public keys to each other by name.
publish() {
    cat >"/shared/keys/.$1"
    mv "/shared/keys/.$1" "/shared/keys/$1"
}

published() {
    until [ -e "/shared/keys/$1" ]; do sleep 0.1; done
    cat "/shared/keys/$1"
}

make_host_key() {
    ssh-keygen -q -t ed25519 -N '' -C '' -f /etc/ssh/ssh_host_ed25519_key
    publish "$host" </etc/ssh/ssh_host_ed25519_key.pub
}

# Gives a user a key, published as USER@HOST, and a config that tests can add to.
make_user_key() {
    echo 'Include config.d/*' | append_ssh_file "$1" config
    folder=$(home_of "$1")/.ssh
    mkdir -m 700 "$folder/config.d"
    ssh-keygen -q -t ed25519 -N '' -C "$1@$host" -f "$folder/id_ed25519"
    chown -R "$1:$1" "$folder"
    publish "$1@$host" <"$folder/id_ed25519.pub"
}

# authorize USER KEY...: lets the holders of those published keys log in as the user.
authorize() {
    user=$1
    shift
    for key; do published "$key"; done | append_ssh_file "$user" authorized_keys
}

# introduce USER LOGIN@HOST...: makes `ssh HOST` work for the user, on any port, with no question.
introduce() {
    user=$1
    shift
    for login; do
        name=${login#*@}
        printf 'Host %s\n    User %s\n' "$name" "${login%@*}" | append_ssh_file "$user" config
        key=$(published "$name")
        printf '%s\n' "$name $key" "[$name]:* $key" | append_ssh_file "$user" known_hosts
    done
}

# start_sshd [LINE...]: Debian's stock sshd, with those lines of config in front.
start_sshd() {
    {
        printf '%s\n' "$@" 'PasswordAuthentication no' 'MaxStartups 100'
        # Tests fail logins on purpose, and must not lock the next test out.
        [ "$host" = bookworm ] || echo 'PerSourcePenalties no'
    } >/etc/ssh/sshd_config.d/fleet.conf
    mkdir -p /run/sshd
    /usr/sbin/sshd -E /var/log/sshd.log
}
