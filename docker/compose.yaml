# The test fleet. Start it with scripts/fleet, which builds the images and sets the variables.
#
#   laptop ──edge── bastion ──inner── app ──deep── db
#             └──── bookworm, busybox, certs, mfa, noforward
#
# To add a host, add a service here and a script of the same name in hosts/.

x-host: &host
  image: hopline-fleet-main:${FLEET_IMAGE_TAG}
  init: true
  command: [/bin/sh, /fleet/start.sh]
  stop_signal: SIGKILL
  networks: [edge]
  # Tests cut links, mount small disks and inspect other users' processes.
  cap_add: [NET_ADMIN, SYS_ADMIN, SYS_PTRACE]
  security_opt: ["apparmor:unconfined"]
  ulimits:
    nofile: { soft: 1024, hard: 4096 }
  volumes:
    - .:/fleet:ro
    - shared:/shared

services:
  laptop:
    <<: *host
    hostname: laptop
    environment:
      CHECKOUT: ${FLEET_CHECKOUT}
    # FUSE, and TUN for the benchmark's delay.
    device_cgroup_rules: ["c 10:229 rwm", "c 10:200 rwm"]
    sysctls:
      net.ipv6.conf.lo.disable_ipv6: 0
      # The delay hands the laptop its own packets back, to be sent on.
      net.ipv4.conf.all.rp_filter: 0
      net.ipv4.conf.default.rp_filter: 0
      net.ipv4.conf.default.accept_local: 1
      net.ipv4.conf.default.forwarding: 1
    volumes:
      - .:/fleet:ro
      - shared:/shared
      - ..:/mnt/checkout

  bastion: { <<: *host, hostname: bastion, networks: [edge, inner] }
  app: { <<: *host, hostname: app, networks: [inner, deep] }
  db: { <<: *host, hostname: db, networks: [deep] }

  bookworm: { <<: *host, hostname: bookworm, image: "hopline-fleet-bookworm:${FLEET_IMAGE_TAG}" }
  busybox: { <<: *host, hostname: busybox, image: "hopline-fleet-busybox:${FLEET_IMAGE_TAG}" }
  certs: { <<: *host, hostname: certs }
  mfa: { <<: *host, hostname: mfa }
  noforward: { <<: *host, hostname: noforward }

networks:
  edge: { internal: true }
  inner: { internal: true }
  deep: { internal: true }

volumes:
  # Public keys and the control doors. No private key is ever put here.
  shared:
    driver_opts: { type: tmpfs, device: tmpfs, o: "uid=1000,mode=700" }
