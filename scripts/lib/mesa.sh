# shellcheck shell=bash disable=SC2154,SC2164
# Mesa's drivers for GPUs that this machine lacks. A shim makes each one see a GPU: it compiles for real and runs nothing.
# They come from Debian 13's backports, with a C library of their own, and leave the system's Mesa as it is.

mesa=$root/build-mesa
mesa_libraries=$mesa/root/usr/lib/$(uname -m)-linux-gnu

# mesa_apt ARGUMENT...: apt with lists of its own, and nothing installed.
mesa_apt() {
  apt-get -qq -o "APT::Sandbox::User=$(id -un)" -o "Dir::State=$mesa/apt" -o "Dir::State::status=$mesa/apt/status" \
    -o "Dir::Cache=$mesa/apt" -o "Dir::Etc::SourceList=$mesa/apt/sources.list" -o Dir::Etc::SourceParts=/dev/null \
    -o APT::Update::Post-Invoke= -t trixie-backports "$@" >&2
}

fetch_mesa() (
  local mirror key='[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]'
  # shellcheck disable=SC2016
  mirror=${DEBIAN_MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)}
  [[ -n $mirror ]] || die "This system's apt knows no Debian mirror. Run apt-get update, or set DEBIAN_MIRROR."
  rm -rf "$mesa"
  mkdir -p "$mesa"/apt/{lists,archives}/partial
  cd "$mesa/apt"
  touch status
  printf "%s $key $mirror %s main\n" deb trixie deb trixie-backports deb-src trixie-backports >sources.list
  mesa_apt update
  mesa_apt install --download-only --yes --no-install-recommends mesa-vulkan-drivers mesa-drm-shim
  mesa_apt source --download-only mesa
  for package in archives/*.deb; do dpkg-deb --extract "$package" "$mesa/root"; done
  mkdir "$mesa/source"
  tar -x -f mesa_*.orig.tar.?z -C "$mesa/source" --strip-components 1
)

# Debian leaves this one out. Mesa wants a newer meson than Debian 12's.
build_intel_shim() (
  cd "$mesa"
  export PATH=$mesa/python/bin:/usr/bin:/bin # Mesa takes the newest Python that it finds.
  python3 -m venv python
  pip install --quiet --no-compile meson mako pyyaml packaging >&2
  meson setup shim source --buildtype plain -Dtools=drm-shim,intel -Dgallium-drivers= -Dvulkan-drivers= -Dplatforms= \
    -Dopengl=false -Dglx=disabled -Degl=disabled -Dgbm=disabled -Dllvm=disabled >meson.log || die "$(tail meson.log)"
  ninja -C shim --quiet -j "$(job_count)" src/intel/tools/libintel_noop_drm_shim.so >ninja.log 2>&1 ||
    die "$(tail -n 30 ninja.log)"
  cp shim/src/intel/tools/libintel_noop_drm_shim.so "$mesa_libraries"
  rm -r apt source shim python
)

install_mesa() {
  [[ ! -f $mesa_libraries/libintel_noop_drm_shim.so ]] || return 0
  install_packages debian-archive-keyring xz-utils bison flex libdrm-dev libexpat1-dev zlib1g-dev python3-venv
  say "Unpacking Mesa's drivers into build-mesa/"
  fetch_mesa
  build_intel_shim
}
