# shellcheck shell=sh
# Describes the machine and the peers.
echo "$(nproc) cores of$(grep -m1 'model name' /proc/cpuinfo | cut -d: -f2), load $(cut -d' ' -f1 /proc/loadavg)," \
    "Linux $(uname -r), TCP $(cat /proc/sys/net/ipv4/tcp_congestion_control)."
echo "$(ssh -V 2>&1 | cut -d' ' -f1), $(sshfs --version 2>&1 | grep SSHFS), $(rclone version | head -n 1), $(tmux -V)."
