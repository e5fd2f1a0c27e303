# The fleet's three images. The two base images already hold packages.txt, so nothing here needs a
# network. Users and keys are made when a host starts: see ../start.sh.
ARG TRIXIE
ARG BOOKWORM

FROM $BOOKWORM AS bookworm
RUN rm /etc/ssh/ssh_host_*

FROM $TRIXIE AS main
RUN rm -f /etc/ssh/ssh_host_* /etc/dropbear/*_host_key* \
 && localedef -i de_DE -f UTF-8 de_DE.UTF-8

FROM main AS busybox-root
COPY busybox-root.sh /
RUN sh /busybox-root.sh /out

FROM scratch AS busybox
COPY --from=busybox-root /out /
