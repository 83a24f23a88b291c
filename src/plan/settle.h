#pragma once

#include "plan/plan.h"

namespace pumice::plan {

/// Brings a kernel's views into the form that kernel.h promises, without moving any data.
/// Returns false if that cannot be done, or the target declines; the kernel then means the same as before.
bool settle(Kernel& kernel, const Target& target);

/// Whether the kernel stores what it loads, with at most a change of float dtype.
bool is_copy(const Elementwise& kernel);

}  // namespace pumice::plan
