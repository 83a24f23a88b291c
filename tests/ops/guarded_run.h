#pragma once

#include <pumice/compile.h>

namespace pumice::test {

/// Runs `program` `times` times with its inputs and states set from `feeds`, and returns its outputs and states.
/// Outputs start as poison, and guard bytes follow every tensor. A changed guard or input fails the test.
NamedTensors run_guarded(const Executable& program, const NamedTensors& feeds, int times = 1);

}  // namespace pumice::test
