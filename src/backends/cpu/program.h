#pragma once

#include "backends/cpu/buffer.h"
#include "backends/cpu/simd/simd.h"
#include "core/thread_pool.h"
#include "plan/target.h"

namespace pumice::cpu {

/// What the programs of one open device share.
struct Processor {
  const Simd& simd;
  ThreadPool pool;
  HostAllocator allocator = {};
};

/// Null for a composite that has no kernel here.
plan::Lower lowering_of(const Node& composite);

std::unique_ptr<Program> make_program(Processor& processor, const Graph& graph, const CompileOptions& options,
                                      WeightCache& weights);

}  // namespace pumice::cpu
