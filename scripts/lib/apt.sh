# shellcheck shell=bash
# System packages, under their names in Debian 12 and Ubuntu 24.04.

# shellcheck disable=SC2034
build_packages=(
  g++ cmake ninja-build pkg-config ca-certificates
  libfmt-dev libhwy-dev libxxhash-dev nlohmann-json3-dev libcli11-dev libgtest-dev libgmock-dev python3
  libjpeg-dev libpng-dev libwebp-dev libtiff-dev libpcre2-dev libcurl4-openssl-dev libssl-dev
  libfreetype-dev fonts-dejavu-core libonnx-dev libprotobuf-dev protobuf-compiler
  libsndfile1-dev libsoxr-dev libvulkan-dev libvulkan1 mesa-vulkan-drivers glslang-tools spirv-cross
)
# shellcheck disable=SC2034
test_packages=(vulkan-validationlayers curl parallel pocketsphinx-testdata python3-venv)
# shellcheck disable=SC2034
lint_packages=(git clang clang-format clang-tidy doxygen libclang-rt-dev llvm shellcheck python3-venv)

# Any flavour of libcurl will do, and they conflict: installing ours would remove the user's.
is_installed() {
  local names=("$1")
  [[ $1 != libcurl4-openssl-dev ]] || names+=(libcurl4-gnutls-dev libcurl4-nss-dev)
  [[ $(dpkg-query -W -f '${db:Status-Abbrev}\n' "${names[@]}" 2>/dev/null) == *[ih]i* ]]
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# install_packages NAME...: touches apt only when one is missing.
install_packages() {
  if ! have apt-get; then
    say "This system has no apt. Install the equivalents of these packages if the build misses them:" "  $*"
    return
  fi
  local package missing=()
  for package in "$@"; do
    is_installed "$package" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || have sudo || die "Packages are missing and there is no sudo. As root, run:" \
    "  apt-get update && apt-get install ${missing[*]}"
  say "Installing ${missing[*]}"
  # One broken third-party source fails the update, yet leaves the other lists usable.
  as_root apt-get update -qq >&2 || say "apt-get update failed; trying the lists that are there."
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    -o DPkg::Lock::Timeout=300 "${missing[@]}" >&2
}
