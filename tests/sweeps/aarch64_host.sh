#!/usr/bin/env bash
# Builds the whole product for AArch64 in a folder, and runs it there under qemu: Python, LLVM, the
# core and the translator process. The other arguments go to the conformance suite.
set -euo pipefail
root=$(realpath -m "$1") && shift
cd "$(dirname "$0")/../.."
site=$root/lib/python3.11/site-packages

if [ ! -e "$root/bin/python3.11" ]; then
  micromamba create -q -y -p "$root" -c conda-forge --platform linux-aarch64 --no-pyc python=3.11
fi
if [ ! -e "$site/nvidia" ]; then
  python -c 'import tomllib as t; print(*t.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")' |
    pip install -q -r /dev/stdin --target "$site" --python-version 3.11 --only-binary=:all: \
      --platform manylinux2014_aarch64 --platform manylinux_2_28_aarch64
  # ptxas stays this machine's own.
  ln -s "$(python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/nvidia" "$site"
fi
CC=aarch64-linux-gnu-gcc CXX=aarch64-linux-gnu-g++ CUBINKIT_WERROR=1 \
  pip install -q --no-deps --upgrade --target "$root/product" .
rm -rf build

# Without binfmt_misc, an emulated program can start another only through a script.
cat >"$root/bin/emulated" <<END
#!/bin/sh
exec qemu-aarch64 -L /usr/aarch64-linux-gnu -0 "$root/bin/emulated" "$root/bin/python3.11" "\$@"
END
chmod +x "$root/bin/emulated"
export PYTHONPATH=$root/product CUBINKIT_CACHE_DIR=$root/cache
arm() { "$root/bin/emulated" -P "$@"; }

arm examples/saxpy.py
arm "$root/product/bin/cubin-inspect" disasm examples/saxpy.cubin --show native | grep -m1 'fmla'
cd tests
arm "$root/product/bin/cubin-run" --arch sm_80 "$root/bin/emulated" -m conformance "$@"
