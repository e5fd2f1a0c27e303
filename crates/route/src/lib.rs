//! Links and hops: act as one user on one host, through any chain of SSH logins.
