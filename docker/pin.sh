#!/usr/bin/env bash
# Pin the images' dependencies at their newest releases. It needs uv.
set -euo pipefail
cd "$(dirname "$0")/.."
pin() {
    echo "# Made by docker/pin.sh."
    echo hatchling | uv pip compile -q pyproject.toml - --python-version 3.13 \
        --python-platform x86_64-manylinux_2_36 --no-header --no-annotate --extra plot "$@"
}
pin >docker/requirements.txt
{
    echo "# What the CUDA image has besides. Made by docker/pin.sh."
    pin --extra cuda13 -c docker/requirements.txt | grep -vxFf docker/requirements.txt
} >docker/requirements-cuda.txt
