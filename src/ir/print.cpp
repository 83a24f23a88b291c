#include <fmt/core.h>

#include "core/text.h"
#include "ir/ir.h"

namespace pumice {
namespace {

std::string label_of(const Value& value) { return fmt::format("%{}", value.id()); }

std::string arguments_of(const Node& node) {
  if (ir::op_of(node) == ir::Op::constant) {
    if (!is_float(node.output().dtype()) || node.output().type().elements() != 1) return "";
    return fmt::format(" {}", node.constant().to_vector<float>()[0]);
  }
  if (ir::is_leaf(ir::op_of(node))) return fmt::format(" \"{}\"", node.name());
  const std::string attributes = node.attributes().to_string();
  return fmt::format("({}){}", join(node.inputs(), label_of), attributes.empty() ? "" : " {" + attributes + "}");
}

}  // namespace

std::string Graph::to_string() const {
  std::string text = fmt::format("graph {}\n", name());
  for (const Node& node : nodes()) {
    text += fmt::format("  {} = {}{} : {}\n", join(node.outputs(), label_of), node.op(), arguments_of(node),
                        join(node.outputs(), [](const Value& value) { return pumice::to_string(value.type()); }));
  }
  for (const NamedValue& next : updates())
    text += fmt::format("  update \"{}\" = {}\n", next.name, label_of(next.value));
  for (const NamedValue& out : outputs()) text += fmt::format("  output \"{}\" = {}\n", out.name, label_of(out.value));
  return text;
}

}  // namespace pumice
