#pragma once

#include <memory>
#include <string>
#include <vector>

#include <pumice/tensor.h>

namespace pumice {

namespace ir {
struct GraphData;
struct Access;
}  // namespace ir

class Graph;
class Node;

/// The compile-time arguments of an op. Reading one that is absent throws.
class PUMICE_API Attributes {
 public:
  Attributes& set_integer(std::string name, std::int64_t value);
  Attributes& set_integers(std::string name, std::vector<std::int64_t> values);
  Attributes& set_real(std::string name, double value);

  std::int64_t integer(const std::string& name) const;
  const std::vector<std::int64_t>& integers(const std::string& name) const;
  double real(const std::string& name) const;

  /// "axis=1 steps=[1, 2]", with reals in full precision.
  std::string to_string() const;

 private:
  enum class Kind { integer, integers, real };
  struct Entry {
    std::string name;
    Kind kind;
    std::vector<std::int64_t> integers;
    double real;
  };
  Attributes& set(Entry entry);
  const Entry& find(const std::string& name, Kind kind) const;

  std::vector<Entry> entries_;
};

/// One result of one node: a tensor with a dtype and a static shape. It keeps its graph alive.
class PUMICE_API Value {
 public:
  /// No value, as for an operand that is left out.
  Value() = default;
  explicit operator bool() const { return graph_ != nullptr; }

  const TensorType& type() const;
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  int rank() const { return static_cast<int>(shape().size()); }
  /// The size of an axis; negative axes count from the end.
  std::int64_t dim(int axis) const;

  /// Unique in its graph, and below `Graph::value_count()`.
  int id() const { return id_; }
  Node node() const;
  Graph graph() const;
  /// Whether both are the same value of the same graph.
  bool is(const Value& other) const { return graph_ == other.graph_ && id_ == other.id_; }

 private:
  friend struct ir::Access;
  std::shared_ptr<ir::GraphData> graph_;
  int id_ = -1;
};

/// One op applied to values: what a backend sees. docs/backends.md lists the names and attributes.
class PUMICE_API Node {
 public:
  /// "add", "conv2d", ...; or a leaf: "input", "state", "param", "constant".
  std::string op() const;
  /// Whether every backend must run it. All other ops have a decomposition.
  bool is_primitive() const;
  const Attributes& attributes() const;
  std::vector<Value> inputs() const;
  std::vector<Value> outputs() const;
  Value input(int index) const;
  Value output(int index = 0) const;

  /// The name of an input, state or param. For a constant, a key that is equal for equal contents.
  const std::string& name() const;
  /// The contents of a constant, read or computed by this call.
  Tensor constant() const;

 private:
  friend struct ir::Access;
  Node() = default;
  std::shared_ptr<ir::GraphData> graph_;
  int index_ = -1;
};

struct NamedValue {
  std::string name;
  Value value;
};

/// A computation under construction. The functions of <pumice/ops.h> add nodes. Copies refer to the same graph.
class PUMICE_API Graph {
 public:
  explicit Graph(std::string name = "graph");

  /// A tensor given to each run.
  Value input(std::string name, DType dtype, Shape shape);
  /// A weight, bound by name at compile time. One stored in another float dtype is converted.
  Value param(std::string name, DType dtype, Shape shape);
  /// A copy of `tensor`.
  Value constant(const Tensor& tensor);
  /// A tensor that lasts from run to run and starts as zeros. The value is its contents before the run.
  Value state(std::string name, DType dtype, Shape shape);
  /// Makes `next` the contents of `state` after the run.
  void update(const Value& state, const Value& next);
  void output(std::string name, const Value& value);
  /// Names the nodes that are added from here on, for errors that arise when the graph runs.
  void set_label(std::string label);

  const std::string& name() const;
  /// Every node comes after those it reads.
  std::vector<Node> nodes() const;
  int value_count() const;
  std::vector<NamedValue> inputs() const;
  std::vector<NamedValue> states() const;
  std::vector<NamedValue> outputs() const;
  /// The next contents of each updated state, under the state's name.
  std::vector<NamedValue> updates() const;

  /// A listing, one node a line.
  std::string to_string() const;

 private:
  friend struct ir::Access;
  explicit Graph(std::shared_ptr<ir::GraphData> data);
  std::shared_ptr<ir::GraphData> data_;
};

}  // namespace pumice
