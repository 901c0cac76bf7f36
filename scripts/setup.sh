#!/usr/bin/env bash
# Installs what `make` needs and the machine lacks: Debian or Ubuntu packages, and Python packages
# in .venv. With nothing missing it uses no network.
#
#   scripts/setup.sh build|test|lint
set -euo pipefail
cd "$(dirname "$0")/.."
python=${PYTHON:-python3}

has() { command -v "$1" >/dev/null; }
has_header() { echo "#include <$1>" | "${CXX:-g++}" -x c++ -std=c++20 -E - >/dev/null 2>&1; }
has_module() { "$1" -c "import importlib.util as u; raise SystemExit(not u.find_spec('$2'))"; }
has_python_headers() {
  "$python" -c 'import os, sysconfig as s; os.stat(s.get_path("include") + "/Python.h")' 2>/dev/null
}

install_system() {
  [ $# -gt 0 ] || return 0
  local sudo=()
  [ "$(id -u)" = 0 ] || sudo=(sudo)
  echo "Installing $*"
  has apt-get && "${sudo[@]}" apt-get update -qq &&
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y "$@" >/dev/null && return
  echo "Could not install: $*" >&2
  return 1
}

install_python() { .venv/bin/python -m pip install --quiet --disable-pip-version-check "$@"; }

install_tools() {
  local missing=()
  has "${CXX:-g++}" || missing+=(g++)
  has cmake || missing+=(cmake)
  has ninja || missing+=(ninja-build)
  has "$python" && has_python_headers || missing+=(python3-dev)
  has "$python" && has_module "$python" pip || missing+=(python3-pip)
  install_system "${missing[@]}"
  if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
    echo "matfuse needs Python 3.11 or later, but $python is older. Try: make PYTHON=python3.12" >&2
    return 1
  fi
}

# It also sees the packages of the Python that made it, so that CuPy or PyTorch there is used.
# Unlike --system-site-packages, a path file does that even if that Python is in a venv itself.
make_venv() {
  [ ! -x .venv/bin/python ] || return 0
  "$python" -m venv --without-pip .venv
  "$python" -c 'import sys; print(*(p for p in sys.path if p.endswith("-packages")), sep="\n")' \
    >"$(.venv/bin/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/outer.pth"
}

# NVRTC and cuBLAS from NVIDIA's wheels, for the CUDA version that the driver supports.
install_cuda() {
  local version
  version=$(nvidia-smi 2>/dev/null | sed -n 's/.*CUDA Version: \([0-9]*\).*/\1/p') || true
  if [ -z "$version" ] || has_module .venv/bin/python cupy; then return; fi
  install_python "cupy-cuda$((version < 13 ? 12 : 13))x[ctk]"
}

case ${1:-} in
  build)
    install_tools
    make_venv
    install_python -r requirements/build.txt
    has_header fmt/core.h || install_system libfmt-dev ||
      install_python --retries 1 'cmeel-fmt>=12,<13' || echo "CMake will look for fmt elsewhere."
    install_python --retries 1 -r requirements/blas.txt || echo "Going on without its OpenBLAS."
    install_cuda
    ;;
  test)
    has_header gtest/gtest.h || install_system libgtest-dev || echo "The C++ tests will not run."
    install_python -r requirements/test.txt
    # The kernels are compiled by the tests even where they cannot run.
    has nvcc || has_module .venv/bin/python cupy || install_python 'nvidia-cuda-nvrtc>=13,<14'
    install_python --retries 1 -r requirements/interop.txt || echo "Some tests will be skipped."
    ;;
  lint)
    has_header gtest/gtest.h || install_system libgtest-dev
    install_python -r requirements/lint.txt
    ;;
  *)
    echo "usage: $0 build|test|lint" >&2
    exit 2
    ;;
esac
