# shellcheck shell=bash disable=SC2154
# The shader compiler and Vulkan headers that the cooperative-matrix tiers need, and a driver to test them on.

# is_recent_sdk PREFIX: whether it has glslang 15.1 or newer, and headers that know both tiers.
is_recent_sdk() {
  local version
  version=$("$1/bin/glslangValidator" --version 2>/dev/null | sed -n 's/^Glslang Version: [0-9]*://p') || return 1
  printf '15.1\n%s\n' "$version" | sort -C -V &&
    grep -qs VK_NV_cooperative_matrix2 "$1/include/vulkan/vulkan_core.h"
}

# Prints the prefix of the first recent SDK, if there is one.
find_sdk() {
  local prefix on_path
  on_path=$(command -v glslangValidator) || true
  for prefix in "${VULKAN_SDK:-}" "${on_path%/bin/*}" /usr "$toolchain"; do
    if [[ -n $prefix ]] && is_recent_sdk "$prefix"; then
      echo "$prefix"
      return
    fi
  done
}

# conda_install SPEC...: into .toolchain/. Fails when there is no conda tool.
conda_install() {
  local tool verb=create
  [[ ! -f $toolchain/conda-meta/history ]] || verb=install
  # The two variables name tools that a shell's start-up file defines as functions, off the PATH.
  for tool in micromamba mamba conda "${MAMBA_EXE:-}" "${CONDA_EXE:-}"; do
    have "$tool" || continue
    say "Installing $* from conda-forge into ${toolchain#"$root"/}/"
    "$tool" "$verb" --yes --quiet --prefix "$toolchain" --override-channels --channel conda-forge "$@" >&2
    return
  done
  return 1
}

install_shader_compiler() {
  [[ -z $(find_sdk) ]] || return 0
  conda_install 'glslang>=15.1' 'libvulkan-headers>=1.4.304' || say "" \
    "Building Vulkan's portable tier alone: it gives the same answers, but leaves tensor cores idle." \
    "Those need glslang 15.1 or newer with its Vulkan headers, and no conda tool could fetch them. Either" \
    "  - install the Vulkan SDK, 1.4.304 or newer, from vulkan.lunarg.com, and set VULKAN_SDK; or" \
    "  - install micromamba, mamba or conda." \
    "Then run this script again." ""
}

install_test_driver() {
  [[ ! -f $toolchain/lib/libvulkan_lvp.so || ! -f $toolchain/lib/libVkLayer_khronos_validation.so ]] || return 0
  conda_install 'mesa-lavapipe>=26' libvulkan-loader vulkan-validation-layers || say \
    "No conda tool could fetch a recent lavapipe, so the tests use this machine's Vulkan drivers," \
    "and skip the tiers that those lack."
}
