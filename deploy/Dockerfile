# From the repository's root: docker build -f deploy/Dockerfile -t foxhunt-rt .
# nvcc comes from pip, and the driver from the node, so neither image needs CUDA.
FROM python:3.12-bookworm AS build
COPY . /source
RUN pip wheel --wheel-dir /wheels "/source[cluster,databento]"

FROM python:3.12-slim-bookworm
RUN --mount=from=build,source=/wheels,target=/wheels \
    pip install --no-cache-dir --no-index /wheels/*.whl
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
# NVIDIA's container runtime enters the driver in the linker's cache. GKE only mounts it, here.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64
USER 1000
ENTRYPOINT ["foxhunt-rt"]
