# shellcheck shell=bash disable=SC2154
# Running what the asan, tsan and fuzz presets build.

# A failed allocation must reach our own handling of it.
export ASAN_OPTIONS=allocator_may_return_null=1
# TSan cannot see how a Vulkan driver synchronises its own threads.
export TSAN_OPTIONS=allocator_may_return_null=1:halt_on_error=1:ignore_noninstrumented_modules=1
export UBSAN_OPTIONS=print_stacktrace=1
# A driver that was unloaded has no name in a report, and so cannot be suppressed.
export LSAN_OPTIONS=suppressions=$root/scripts/lib/leaks.supp:print_suppressions=0
export VK_LOADER_DISABLE_DYNAMIC_LIBRARY_UNLOADING=1

# sanitized COMMAND...: clang's runtimes before version 18 crash under the address randomisation of recent kernels.
sanitized() {
  if setarch -R true 2>/dev/null; then setarch -R "$@"; else "$@"; fi
}
