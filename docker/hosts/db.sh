# shellcheck shell=sh
# The third hop, reachable only from app.
add_accounts dba
make_host_key
authorize dba deploy@app
start_sshd
