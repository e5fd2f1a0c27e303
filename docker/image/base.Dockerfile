# A base image, for machines that reach an image registry. Others build it with mmdebstrap.
ARG SUITE
FROM debian:$SUITE-slim
ARG PACKAGES
# The slim image leaves out translations, and some tests need sudo to speak German.
RUN rm -f /etc/dpkg/dpkg.cfg.d/docker \
 && apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $PACKAGES
