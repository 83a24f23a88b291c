// The kernels that treat each row by itself.

#include "backends/vulkan/kernels/kernels.h"
#include "shaders/cross_entropy.h"
#include "shaders/cross_entropy_backward.h"
#include "shaders/interpolate.h"
#include "shaders/layer_norm_backward.h"
#include "shaders/normalize.h"

namespace pumice::vulkan {
namespace {

using plan::View;

void encode_normalize(Encoder& encoder, const View& x, const View& out, const plan::Norm& norm, bool softmax) {
  const std::int64_t rows = x.size(0), columns = x.size(1);
  const int team = team_for(columns, 12);
  encoder.launch<shaders::Normalize>(
      {.softmax = softmax,
       .in_type = x.dtype,
       .out_type = out.dtype,
       .team = team,
       .aligned = columns % 4 == 0 && all_aligned({&x, &out, &norm.gain, &norm.bias}, 4),
       .has_gain = bool(norm.gain)},
      {encoder.pointer(x), encoder.pointer(out), encoder.pointer(norm.gain), encoder.pointer(norm.bias),
       softmax ? Pointer{} : encoder.overflow_flag(), rows, columns, x.stride(0), out.stride(0), norm.epsilon},
      {ceil_div(rows * team, default_threads), 3 * ceil_div(columns, 4 * team)});
}

/// The threads of a row of logits, those of a workgroup, and the loads that each has in flight.
struct EntropyTeam {
  int team, threads;
  std::int64_t loads;
};

EntropyTeam entropy_team(std::int64_t classes, const Hardware& hardware) {
  constexpr std::int64_t most_loads = 8;
  // Up to a subgroup, a team needs no barrier. Beyond, it pays only once each thread has several rounds of loads.
  const int team = std::max(team_for(classes, most_loads, 1, hardware.subgroup),
                            team_for(classes, 4 * most_loads, 1, widest_workgroup(hardware)));
  return {team, std::max(team, default_threads), std::min(most_loads, ceil_div(classes, team))};
}

/// Output j reads position (origin + j step) / denominator.
struct Line {
  std::int64_t origin, step, denominator;
};

Line line_of(ir::Mapping mapping, std::int64_t in, std::int64_t out) {
  const std::int64_t gaps = std::max<std::int64_t>(out - 1, 1);
  switch (mapping) {
    case ir::Mapping::linear_half_pixel: return {in - out, 2 * in, 2 * out};
    case ir::Mapping::nearest_aligned: return {gaps, 2 * (in - 1), 2 * gaps};
    default: return {0, in - 1, gaps};
  }
}

}  // namespace

// One workgroup takes a whole row. Longer rows decompose into reductions, which are split across the device.
bool has_short_rows(const Node& node, const Hardware& /*hardware*/) { return node.input(0).dim(-1) <= 1 << 20; }

void encode(Encoder& encoder, const plan::LayerNorm& kernel) {
  encode_normalize(encoder, kernel.x, kernel.out, kernel.norm, false);
}

void encode(Encoder& encoder, const plan::LayerNormBackward& kernel) {
  const std::int64_t rows = kernel.x.size(0), columns = kernel.x.size(1);
  const int team = team_for(columns, 12);
  encoder.launch<shaders::LayerNormBackward>(
      {.x_type = kernel.x.dtype,
       .dy_type = kernel.dy.dtype,
       .out_type = kernel.dx.dtype,
       .team = team,
       .aligned = columns % 4 == 0 && all_aligned({&kernel.x, &kernel.dy, &kernel.dx, &kernel.gain}, 4),
       .has_gain = bool(kernel.gain)},
      {encoder.pointer(kernel.x), encoder.pointer(kernel.dy), encoder.pointer(kernel.gain), encoder.pointer(kernel.dx),
       encoder.overflow_flag(), rows, columns, kernel.x.stride(0), kernel.dy.stride(0), kernel.dx.stride(0),
       kernel.epsilon},
      {ceil_div(rows * team, default_threads), 3 * ceil_div(columns, 4 * team)});
}

void encode(Encoder& encoder, const plan::Softmax& kernel) {
  encode_normalize(encoder, kernel.x, kernel.out, {}, true);
}

void encode(Encoder& encoder, const plan::CrossEntropy& kernel) {
  const std::int64_t rows = kernel.logits.size(0), classes = kernel.logits.size(1);
  const auto [team, threads, loads] = entropy_team(classes, encoder.hardware());
  const bool can_ignore = kernel.ignore_index >= INT32_MIN && kernel.ignore_index <= INT32_MAX;
  encoder.launch<shaders::CrossEntropy>(
      {.threads = threads,
       .logits_type = kernel.logits.dtype,
       .targets_type = kernel.targets.dtype,
       .team = team,
       .loads = loads},
      {encoder.pointer(kernel.logits), encoder.pointer(kernel.targets), encoder.pointer(kernel.out), rows, classes,
       1 - kernel.smoothing, kernel.smoothing / static_cast<float>(classes), can_ignore ? kernel.ignore_index : 0,
       can_ignore},
      {ceil_div(rows * team, threads), ceil_div(classes, team * loads)});
}

void encode(Encoder& encoder, const plan::CrossEntropyBackward& kernel) {
  const std::int64_t rows = kernel.logits.size(0), classes = kernel.logits.size(1);
  const auto [team, threads, loads] = entropy_team(classes, encoder.hardware());
  encoder.launch<shaders::CrossEntropyBackward>(
      {.threads = threads,
       .logits_type = kernel.logits.dtype,
       .targets_type = kernel.targets.dtype,
       .out_type = kernel.out.dtype,
       .team = team,
       .loads = loads},
      {encoder.pointer(kernel.logits), encoder.pointer(kernel.targets), encoder.pointer(kernel.dy),
       encoder.pointer(kernel.out), encoder.overflow_flag(), rows, classes, kernel.logits.stride(0),
       kernel.out.stride(0), 1 - kernel.smoothing, kernel.smoothing / static_cast<float>(classes), kernel.ignore_index},
      {ceil_div(rows * team, threads), 2 * ceil_div(classes, team * loads)});
}

void encode(Encoder& encoder, const plan::Interpolate& kernel) {
  const std::int64_t rows = kernel.x.size(0), in = kernel.x.size(1), out = kernel.out.size(1);
  const Line line = line_of(kernel.mapping, in, out);
  const std::int64_t origin = floor_div(line.origin, line.denominator), step_parts = line.step % line.denominator;
  to_word(3 * line.denominator);  // The shader's remainders reach this.
  const int rows_each = rows >= 4 ? 4 : 1;
  encoder.launch<shaders::Interpolate>(
      {.mapping = kernel.mapping,
       .in_type = kernel.x.dtype,
       .out_type = kernel.out.dtype,
       .rows = rows_each,
       .aligned = all_aligned({&kernel.out}, 4)},
      {encoder.pointer(kernel.x), encoder.pointer(kernel.out), rows, in, out, kernel.x.stride(0), kernel.out.stride(0),
       origin, line.origin - origin * line.denominator, line.step / line.denominator, step_parts, line.denominator,
       (step_parts << 32) / line.denominator, static_cast<float>(in) / static_cast<float>(out)},
      {ceil_div(ceil_div(rows, rows_each) * ceil_div(out, 4), default_threads)});
}

}  // namespace pumice::vulkan
