FROM docker.io/library/python:3.14-slim AS build
RUN apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev
# "arena,llm" adds the dependencies of `cogmatch serve`.
ARG EXTRAS=llm
WORKDIR /source
COPY . .
RUN python -m venv --without-pip /opt/cogmatch \
    && python -m pip --python /opt/cogmatch/bin/python install --no-cache-dir -c requirements.lock ".[${EXTRAS}]" \
    && /opt/cogmatch/bin/cogmatch --version | grep compiled

# The target of hosted/compose.yaml. It runs as root, because Coworld's local runner mounts a directory
# that only its owner and root can write to.
FROM docker.io/library/python:3.14-slim AS hosted
COPY --from=build /opt/cogmatch /opt/cogmatch
ENV PATH=/opt/cogmatch/bin:$PATH PYTHONUNBUFFERED=1 COGAME_HOST=0.0.0.0 COGAME_PORT=8080
WORKDIR /tmp
CMD ["cogmatch", "--help"]

FROM hosted AS unprivileged
RUN groupadd --gid 10001 cogmatch && useradd --uid 10001 --gid 10001 --create-home cogmatch
USER 10001:10001
WORKDIR /home/cogmatch

# The target for `cogmatch serve --uploads`, with the sandbox and the bots' runtimes. It needs EXTRAS=arena.
FROM unprivileged AS uploads
USER root
RUN apt-get update && apt-get install --yes --no-install-recommends bubblewrap libseccomp2 libatomic1 libstdc++6 \
    && rm -r /var/lib/apt/lists
COPY --from=docker.io/library/node:26-slim /usr/local/bin/node /usr/bin/node
ARG BOT_PACKAGES=""
RUN [ -z "$BOT_PACKAGES" ] || "$(realpath /opt/cogmatch/bin/python)" -m pip --python /opt/cogmatch/bin/python \
    install --no-cache-dir $BOT_PACKAGES
USER 10001:10001

# The last stage is the default target.
FROM unprivileged
