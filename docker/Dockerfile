# docker build -f docker/Dockerfile --target cuda -t smalti:cuda .
# docker build -f docker/Dockerfile --target cpu -t smalti:cpu .
#
# --build-arg SWITCHES='CUDA_ARCH=90 SURF=0' passes switches to make.

ARG BASE=debian:bookworm-slim
ARG TOOLKIT=nvidia/cuda:13.0.1-devel-ubuntu24.04

FROM ${TOOLKIT} AS toolkit

FROM ${BASE} AS source
WORKDIR /src
COPY tools/install-packages tools/
RUN tools/install-packages build deb
COPY . .

FROM source AS build-cpu
ARG SWITCHES
RUN eval "make CUDA=0 $SWITCHES deb"

FROM source AS build-cuda
ARG SWITCHES
RUN --mount=from=toolkit,source=/usr/local/cuda-13.0,target=/usr/local/cuda \
    eval "make CUDA=1 $SWITCHES deb"

FROM ${BASE} AS runtime
RUN groupadd --gid 8770 smalti \
    && useradd --uid 8770 --gid 8770 --home-dir /var/lib/smalti --shell /usr/sbin/nologin smalti \
    && install -d -o smalti -g smalti -m 700 /var/lib/smalti
# On this address the daemon starts only with SMALTI_API_KEYS_FILE or SMALTI_ALLOW_ANONYMOUS.
ENV SMALTI_LISTEN=0.0.0.0:8770 SMALTI_DATA_DIR=/var/lib/smalti
EXPOSE 8770
VOLUME /var/lib/smalti
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD place="127.0.0.1:${SMALTI_LISTEN##*:}/readyz"; \
    curl -fs --noproxy '*' "http://$place" || curl -fsk --noproxy '*' "https://$place" || exit 1
ENTRYPOINT ["smaltid"]

# Debian 12's libheif has no plugins. There apt knows one as virtual, since the package recommends it.
FROM runtime AS cpu
RUN --mount=from=build-cpu,source=/src/build,target=/mnt \
    apt-get update \
    && apt-get install -y --no-install-recommends curl /mnt/smalti_*.deb \
        libheif1 '?and(?name("^libheif-plugin-(libde265|dav1d|aomenc)$"),?not(?virtual))' \
    && rm -rf /var/lib/apt/lists/*
USER 8770:8770

# The CUDA runtime is linked in, and the NVIDIA Container Toolkit brings the driver.
FROM runtime AS cuda
RUN --mount=from=build-cuda,source=/src/build,target=/mnt \
    apt-get update \
    && apt-get install -y --no-install-recommends curl /mnt/smalti_*.deb \
        libheif1 '?and(?name("^libheif-plugin-(libde265|dav1d|aomenc)$"),?not(?virtual))' \
    && rm -rf /var/lib/apt/lists/*
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility,video
# GKE mounts the driver here instead, and does not tell the loader.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64
USER 8770:8770
