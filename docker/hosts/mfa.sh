# shellcheck shell=sh
# A key, then "Password:" and "Verification code:" by keyboard-interactive.
# `oathtool --totp --base32 HOPLINEFLEETTEST` prints the code.
add_accounts ops
make_host_key
authorize ops dev@laptop ops@bastion

printf '%s\n' HOPLINEFLEETTEST '" TOTP_AUTH' '" WINDOW_SIZE 17' >/home/ops/.google_authenticator
chown ops: /home/ops/.google_authenticator
chmod 400 /home/ops/.google_authenticator
sed -i '/^@include common-auth/a auth required pam_google_authenticator.so' /etc/pam.d/sshd

start_sshd 'KbdInteractiveAuthentication yes' 'AuthenticationMethods publickey,keyboard-interactive'
