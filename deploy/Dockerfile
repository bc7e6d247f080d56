# From the top of the repository: docker build -f deploy/Dockerfile -t hylord-dist .
FROM python:3.11-slim

COPY pyproject.toml README.md /source/
COPY hylord_dist /source/hylord_dist
RUN pip install --no-cache-dir '/source[s3]' \
    && rm -r /source \
    && useradd --uid 10001 --home-dir /tmp hylord
COPY deploy/hylord-nightly /usr/local/bin/

# Numba and Matplotlib need a writable cache, and only /tmp is writable.
ENV NUMBA_CACHE_DIR=/tmp/numba MPLCONFIGDIR=/tmp/matplotlib
USER 10001
WORKDIR /tmp
CMD ["hylord-dist", "--help"]
