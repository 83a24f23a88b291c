#include "backends/cpu/program.h"

#include <chrono>

#include "backends/cpu/constants.h"
#include "backends/cpu/operators.h"
#include "passes/plan/make_plan.h"

namespace pumice::cpu {
namespace {

plan::Target host_target(const Simd& simd) {
  plan::Target target;
  target.lowering_of = lowering_of;
  // Shallower products gain nothing.
  target.wants_int8 = [](const plan::Matmul& matmul) { return matmul.b.size(2) >= 32 && matmul.b.is_unit(2); };
  target.int8_pair_limit = simd.int8_pair_limit;
  // A small image's rows are too short for vectors along them. A signal is short only in a few deep layers.
  // With many filters, or a stride that breaks up the rows, channels-last is as fast, and suits the layers that follow.
  target.wants_channels_last = [](const Node& conv) {
    constexpr Index fewest_filters = 16, long_row = 128;
    const Value result = conv.output();
    const Index filters = result.dim(1) / conv.attributes().integer("groups");
    return result.dim(2) > 1 && filters >= fewest_filters &&
           (result.dim(3) < long_row || filters >= 2 * fewest_filters || conv.attributes().integers("stride")[1] > 1);
  };
  target.accepts = [](const plan::Kernel& kernel) {
    if (const auto* conv = kernel.as<plan::Conv>()) return conv->input_slope == 1 && is_depthwise(*conv);
    // A b that changes is packed in each run, from either order. Its a may then be transposed too, as in x' dy.
    if (const auto* matmul = kernel.as<plan::Matmul>()) return !matmul->prologue && !matmul->b.is_unit(2);
    return kernel.as<plan::Attention>() != nullptr || kernel.as<plan::AttentionBackward>() != nullptr;
  };
  return target;
}

class HostProgram final : public Program {
 public:
  HostProgram(Processor& processor, plan::Plan plan, WeightCache& weights)
      : processor_(processor), plan_(std::move(plan)), constant_addresses_(plan_.storages.size()) {
    Constants constants(plan_, weights, processor.allocator, weights_);
    const Setup setup = {processor.simd, processor.pool, constants};
    for (const plan::Kernel& kernel : plan_.kernels) {
      Kernels::visit(kernel, [&](const auto& typed) { operators_.push_back(make_operator(typed, setup)); });
      scratch_bytes_ = std::max(scratch_bytes_, operators_.back()->scratch.bytes());
      shared_bytes_ = std::max(shared_bytes_, operators_.back()->shared.bytes());
      for (const plan::View* view : kernel.reads()) {
        std::byte*& address = constant_addresses_[view->storage];
        if (!address && constants.holds(*view) && !constants.was_packed(*view))
          address = constants.plain(view->storage);
      }
    }
  }

  std::unique_ptr<Runner> make_runner() const override;
  PlanCounts counts() const override {
    return {.dispatches = static_cast<int>(operators_.size()), .arena_bytes = plan_.arena_bytes()};
  }
  std::string describe() const override { return plan_.to_string(); }

 private:
  friend class HostRunner;

  Processor& processor_;
  const plan::Plan plan_;
  std::vector<std::shared_ptr<Buffer>> weights_;
  std::vector<std::byte*> constant_addresses_;
  std::vector<OperatorPtr> operators_;
  Index scratch_bytes_ = 0, shared_bytes_ = 0;
};

class HostRunner final : public Runner {
 public:
  explicit HostRunner(const HostProgram& program)
      : program_(program),
        addresses_(program.constant_addresses_),
        context_{program.processor_.simd, program.processor_.pool, addresses_.data()} {
    std::vector<std::byte*> blocks;
    for (const std::size_t bytes : program.plan_.block_bytes) blocks.push_back(allocate(bytes));
    for (std::size_t i = 0; i < addresses_.size(); ++i) {
      const plan::Storage& storage = program.plan_.storages[i];
      if (storage.block >= 0) addresses_[i] = blocks[storage.block] + storage.offset;
    }
    // Whole pages, so that no thread's prefetcher takes lines that another is writing.
    context_.scratch_pitch = round_up(program.scratch_bytes_, 4096) + 4096;
    context_.scratch = allocate(context_.scratch_pitch * context_.pool.threads());
    context_.shared = allocate(program.shared_bytes_);
  }

  void bind(const std::vector<std::shared_ptr<Buffer>>& buffers) override {
    for (std::size_t i = 0; i < addresses_.size(); ++i) {
      const plan::Storage& storage = program_.plan_.storages[i];
      if (storage.kind == plan::Storage::Kind::binding) addresses_[i] = HostBuffer::data_of(*buffers[storage.slot]);
    }
    bound_ = buffers;
  }

  void submit(int times) override {
    for (int run = 0; run < times; ++run) {
      for (const OperatorPtr& next : program_.operators_) next->run(context_);
    }
  }

  std::vector<KernelTime> profile() override {
    std::vector<KernelTime> times;
    for (const plan::Kernel& kernel : program_.plan_.kernels) {
      plan::KernelCost cost = kernel.cost();
      times.push_back({program_.plan_.name, std::move(cost.name), 0, 0, cost.bytes, cost.flops});
    }
    const auto now_us = [start = std::chrono::steady_clock::now()] {
      return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
    };
    for (std::size_t i = 0; i < times.size(); ++i) {
      times[i].start_us = now_us();
      program_.operators_[i]->run(context_);
      times[i].duration_us = now_us() - times[i].start_us;
    }
    return times;
  }

 private:
  std::byte* allocate(std::size_t bytes) {
    return HostBuffer::data_of(*owned_.emplace_back(program_.processor_.allocator.allocate(bytes)));
  }

  const HostProgram& program_;
  std::vector<std::shared_ptr<Buffer>> owned_, bound_;
  std::vector<std::byte*> addresses_;
  Context context_;
};

std::unique_ptr<Runner> HostProgram::make_runner() const { return std::make_unique<HostRunner>(*this); }

}  // namespace

plan::Lower lowering_of(const Node& composite) {
  const Composite* found = std::ranges::find(composites, composite.op(), &Composite::op);
  return found != std::end(composites) && (!found->suits || found->suits(composite)) ? found->lower : nullptr;
}

std::unique_ptr<Program> make_program(Processor& processor, const Graph& graph, const CompileOptions& options,
                                      WeightCache& weights) {
  return std::make_unique<HostProgram>(processor, passes::make_plan(graph, host_target(processor.simd), options),
                                       weights);
}

}  // namespace pumice::cpu
