#pragma once

#include "backends/cpu/buffer.h"
#include "backends/cpu/simd/simd.h"
#include "core/thread_pool.h"

namespace pumice::cpu {

/// What the programs of one open device share.
struct Processor {
  const Simd& simd;
  ThreadPool pool;
  HostAllocator allocator = {};
};

std::unique_ptr<Program> make_program(Processor& processor, const Graph& graph, const CompileOptions& options,
                                      WeightCache& weights);

}  // namespace pumice::cpu
