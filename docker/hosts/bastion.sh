# shellcheck shell=sh
# The first hop. ops and root each have a key of their own for app.
add_accounts ops
make_host_key
make_user_key ops
make_user_key root
authorize ops dev@laptop
introduce ops deploy@app ops@bookworm ops@busybox ops@mfa ops@noforward
introduce root deploy@app
start_sshd
