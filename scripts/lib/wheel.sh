# shellcheck shell=bash disable=SC2154
# What building and testing the Python package share. It needs toolchain.sh.

export PIP_DISABLE_PIP_VERSION_CHECK=1

has_stable_abi() {
  "$1" -c 'import ensurepip, os, sys, sysconfig
assert sys.version_info >= (3, 12) and not sysconfig.get_config_var("Py_GIL_DISABLED")
assert os.path.isfile(sysconfig.get_path("include") + "/Python.h")' 2>/dev/null
}

find_python() {
  local candidates=(python3 python3.{12..19} "$toolchain/python/bin/python3") python
  [[ -z ${PYTHON:-} ]] || candidates=("$PYTHON")
  for python in "${candidates[@]}"; do
    if has_stable_abi "$python"; then
      echo "$python"
      return
    fi
  done
  if [[ -n ${PYTHON:-} ]] || ! toolchain=$toolchain/python conda_install python=3.12; then
    die "The wheel needs Python 3.12 or newer, with its headers and venv. Name one in PYTHON."
  fi
  echo "$toolchain/python/bin/python3"
}

# install_libraries BUILD_FOLDER PREFIX: builds those that the package links, and the program that it ships.
install_libraries() {
  build "$1" pumice-florence2 pumice_libraries
  cmake --install "$1" --component Unspecified --prefix "$2" >/dev/null
}

# enter_new_environment PYTHON PACKAGE...: moves to a scratch folder with those installed, which goes when the script ends.
enter_new_environment() {
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  "$1" -m venv "$scratch/environment"
  cd "$scratch" || return
  PATH=$scratch/environment/bin:$PATH
  pip install --quiet --no-compile "${@:2}"
}
