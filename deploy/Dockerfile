# From the top of the checkout: docker build -f deploy/Dockerfile -t lsss-dask .
ARG PYTHON=3.13
FROM python:${PYTHON}-slim

# LightGBM's wheel needs the system's OpenMP runtime.
RUN apt-get update && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/*

# The base image strips the standard library's bytecode, and its user could not write it back.
RUN python -m compileall -q /usr/local/lib \
    && useradd --uid 1000 --no-create-home --home-dir /tmp lsss

# Versions to match a client outside the image, such as "dask==X distributed==X scikit-learn==Y".
ARG PINS=""
RUN --mount=type=bind,target=/src,rw pip install --no-cache-dir --compile "/src[s3]" ${PINS}
COPY deploy/container.yaml /etc/dask/

# Numba compiles for the processor that it runs on, so its cache is filled there, not here.
ENV HOME=/tmp NUMBA_CACHE_DIR=/tmp/numba
WORKDIR /tmp
USER 1000:1000
CMD ["lsss-dask", "--help"]
