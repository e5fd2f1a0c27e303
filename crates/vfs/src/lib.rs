//! A pipelined SFTP client, and a caching FUSE mount on top of it.
