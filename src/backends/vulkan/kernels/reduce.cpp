#include "shaders/reduce.h"

#include "backends/vulkan/kernels/kernels.h"
#include "core/check.h"

namespace pumice::vulkan {
namespace {

ir::Op combining_op(ir::Op reduction) {
  switch (reduction) {
    case ir::Op::reduce_sum: return ir::Op::add;
    case ir::Op::reduce_product: return ir::Op::multiply;
    case ir::Op::reduce_max: return ir::Op::maximum;
    case ir::Op::reduce_min: return ir::Op::minimum;
    default: return reduction;
  }
}

}  // namespace

void encode(Encoder& encoder, const plan::Reduce& kernel) {
  using Shader = shaders::Reduce;
  constexpr std::int64_t longest_chunk = 8192, partial_bytes = 16;
  const plan::Axis& row_dims = kernel.x.axes[0];
  const std::int64_t rows = kernel.x.size(0), columns = kernel.x.size(1);
  const std::int64_t chunks = ceil_div(columns, longest_chunk), chunk = std::min(columns, longest_chunk);

  Shader::Params params{
      encoder.pointer(kernel.x), encoder.pointer(kernel.out), rows, columns, kernel.x.stride(1), chunks, chunk};
  if (row_dims.size() > params.sizes.size()) {
    fail(ErrorKind::unsupported, "Vulkan: a reduction keeps {} axes that do not merge; the limit is {}",
         row_dims.size(), params.sizes.size());
  }
  for (std::size_t i = 0; i < row_dims.size(); ++i) {
    params.sizes[i] = row_dims[i].size;
    params.strides[i] = row_dims[i].stride;
  }
  // Where rows are adjacent and columns are not, a thread for each row reads whole cache lines.
  const bool rows_are_adjacent = kernel.x.stride(0) == 1 && rows >= default_threads;
  const int team = team_for(chunk, rows_are_adjacent ? 256 : 8);
  Shader::Constants constants{.op = combining_op(kernel.op),
                              .in_type = kernel.x.dtype,
                              .out_type = kernel.out.dtype,
                              .team = team,
                              .rank = row_dims.size(),
                              .writes_partials = chunks > 1};
  const std::int64_t groups = ceil_div(rows * chunks * team, default_threads);
  if (chunks == 1) return encoder.launch<Shader>(constants, params, {groups});

  params.result = encoder.scratch(rows * chunks * partial_bytes);
  encoder.launch<Shader>(constants, params, {.groups = groups, .phase = "chunks"});
  const int last_team = team_for(chunks, 8);
  constants.team = last_team;
  constants.rank = 1;
  constants.writes_partials = false;
  constants.reads_partials = true;
  encoder.launch<Shader>(constants,
                         {params.result, encoder.pointer(kernel.out), rows, chunks, 1, 1, chunks, {}, {chunks}},
                         {.groups = ceil_div(rows * last_team, default_threads), .phase = "partials"});
}

}  // namespace pumice::vulkan
