#include "ir/origin.h"

#include "ir/graph_data.h"

namespace pumice {

void Graph::set_label(std::string label) {
  ir::set_origin(*this, std::make_shared<ir::Origin>(ir::Origin{std::move(label), data_->origin->keeps_f32}));
}

namespace ir {

const OriginPtr& origin_of(const Node& node) { return Access::data(node).origin; }
void set_origin(const Graph& graph, OriginPtr origin) { Access::data(graph)->origin = std::move(origin); }

KeepF32::KeepF32(const Graph& graph) : graph_(graph), before_(Access::data(graph)->origin) {
  set_origin(graph, std::make_shared<Origin>(Origin{before_->label, true}));
}

KeepF32::~KeepF32() { set_origin(graph_, std::move(before_)); }

}  // namespace ir
}  // namespace pumice
