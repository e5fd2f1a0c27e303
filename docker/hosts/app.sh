# shellcheck shell=sh
# The second hop, reachable only from bastion.
add_accounts deploy
make_host_key
make_user_key deploy
authorize deploy ops@bastion root@bastion
introduce deploy dba@db
start_sshd
