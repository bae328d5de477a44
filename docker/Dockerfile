# From the root of a checkout:
#   docker build -f docker/Dockerfile --target cpu -t gpuclassic:0.1.0-cpu .
#   docker build -f docker/Dockerfile --target cuda -t gpuclassic:0.1.0-cuda .

# Kernels are compiled here and run elsewhere, so they aim at a family of processors.
FROM python:3.13-slim-trixie AS base-amd64
ARG CPU=x86-64-v3
ENV NUMBA_CPU_NAME=$CPU

FROM python:3.13-slim-trixie AS base-arm64
ARG CPU=generic
ENV NUMBA_CPU_NAME=$CPU

# hadolint ignore=DL3006
FROM base-$TARGETARCH AS base
ENV PATH=/opt/gpuclassic/bin:$PATH \
    NUMBA_CPU_FEATURES="" \
    MPLCONFIGDIR=/tmp/matplotlib \
    PYTHONUNBUFFERED=1

FROM base AS build-cpu
WORKDIR /source
COPY docker/requirements.txt docker/
RUN python3 -m venv /opt/gpuclassic \
    && pip install --no-cache-dir --no-deps --only-binary :all: -r docker/requirements.txt
COPY pyproject.toml README.md ./
COPY gpuclassic gpuclassic
COPY docker/compile_kernels.py docker/
RUN pip install --no-cache-dir --no-deps --no-build-isolation . \
    && pip check \
    && python docker/compile_kernels.py \
    && chmod -R a+rX /opt/gpuclassic

# CuPy and the CUDA libraries come as wheels, so the host supplies only the driver.
FROM build-cpu AS build-cuda
COPY docker/requirements-cuda.txt docker/
RUN pip install --no-cache-dir --no-deps --only-binary :all: -r docker/requirements-cuda.txt \
    && pip check \
    && chmod -R a+rX /opt/gpuclassic

FROM base AS job
# A number with no account and no home, which any other can replace.
USER 10001:10001
WORKDIR /data
ENTRYPOINT ["gpuclassic"]
CMD ["--help"]

FROM job AS cuda
COPY --from=build-cuda /opt/gpuclassic /opt/gpuclassic
# A job that lost its GPU fails, instead of crawling.
ENV GPUCLASSIC_DEVICE=cuda \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility

FROM job AS cpu
COPY --from=build-cpu /opt/gpuclassic /opt/gpuclassic
