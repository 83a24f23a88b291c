#include "onnx/ops/common.h"

namespace pumice::onnx {
namespace {

struct Labels {
  Value classes;  ///< [N, ...]
  std::int64_t ignored;
};

Labels read_labels(Call& call, const Value& scores) {
  require_rank(scores, 2, "the input");
  const Value classes = call.input(1);
  Shape expected = scores.shape();
  expected.erase(expected.begin() + 1);
  PUMICE_CHECK(is_index(classes.dtype()) && classes.shape() == expected, "the labels {} do not fit {}",
               to_string(classes.type()), to_string(scores.shape()));
  constexpr std::int64_t no_class = -std::numeric_limits<std::int32_t>::max();
  return {classes, checked_count(call.integer("ignore_index", no_class), no_class, "ignore_index")};
}

/// Applies the class weights and the reduction to f32 losses, one a label.
Value weighted_loss(Call& call, const Value& losses, const Labels& labels, const Value& scores) {
  const Value counts = not_equal(labels.classes, static_cast<double>(labels.ignored));
  Value weights = cast(counts, DType::f32);
  if (const Value table = call.optional_input(2)) {
    PUMICE_CHECK(table.shape() == Shape{scores.dim(1)}, "the weights {} do not fit {} classes",
                 to_string(table.shape()), scores.dim(1));
    weights = select(counts, gather(cast(table, DType::f32), labels.classes), 0);
  }
  Value loss = select(counts, losses * weights, 0);
  const std::string_view reduction = call.choice("reduction", {"mean", "sum", "none"});
  if (reduction != "none") loss = sum(loss);
  if (reduction == "mean") loss = loss / sum(weights);
  return cast(loss, scores.dtype());
}

Values convert_softmax_cross_entropy_loss(Call& call) {
  const Value scores = float_input(call, 0);
  const Labels labels = read_labels(call, scores);
  const Value losses =
      softmax_cross_entropy(move_axis(scores, 1, scores.rank() - 1), labels.classes, {.ignore_index = labels.ignored});
  return {weighted_loss(call, losses, labels, scores), log_softmax(scores, 1)};
}

Values convert_negative_log_likelihood_loss(Call& call) {
  const Value scores = float_input(call, 0);
  const Labels labels = read_labels(call, scores);
  const Value picked = cast(squeeze(gather_elements(scores, unsqueeze(labels.classes, 1), 1), 1), DType::f32);
  // A class out of range gives NaN, as in softmax_cross_entropy.
  const Value is_class = equal(clamp(labels.classes, 0, static_cast<double>(scores.dim(1) - 1)), labels.classes);
  return {weighted_loss(call, select(is_class, -picked, std::numeric_limits<double>::quiet_NaN()), labels, scores)};
}

}  // namespace

Converters loss_converters() {
  return {{"NegativeLogLikelihoodLoss", convert_negative_log_likelihood_loss},
          {"SoftmaxCrossEntropyLoss", convert_softmax_cross_entropy_loss}};
}

}  // namespace pumice::onnx
