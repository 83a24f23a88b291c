#pragma once

#include <map>
#include <sstream>

#include <pumice/train.h>

#include "common/seeded.h"
#include "ops/harness.h"

namespace pumice::test {

/// One parameter set of a sweep against PyTorch, read from the name of its result. tools/ops/make_sweep.py explains.
class Recipe {
 public:
  Recipe(const std::string& text, DType dtype) : built(dtype) {
    std::istringstream words(text);
    words >> seed_ >> op;
    for (std::string key, list; std::getline(words >> std::ws, key, '=') && words >> list;) {
      std::istringstream numbers(list);
      for (std::string number; std::getline(numbers, number, ',');) lists_[key].push_back(std::stoll(number));
    }
  }

  bool has(const std::string& key) const { return lists_.contains(key); }
  const Shape& list(const std::string& key) const { return lists_.at(key); }
  std::int64_t operator[](const std::string& key) const { return list(key)[0]; }
  std::int64_t or_one(const std::string& key) const { return has(key) ? list(key)[0] : 1; }
  Size2d pair(const std::string& key) const { return has(key) ? Size2d{list(key)[0], list(key)[1]} : 1; }
  Padding2d padding() const { return {list("padding")[0], list("padding")[1]}; }

  /// Empty if the recipe has none. Weights and biases are constants, as in a model.
  Value operand(char letter) {
    const std::string key(1, letter);
    if (!has(key)) return {};
    const Tensor contents = seeded::tensor(list(key), seed_ * 256 + letter).to(built.dtype());
    return operands[letter] = letter == 'w' || letter == 'b' ? built.graph().constant(contents) : built.input(contents);
  }

  /// The gradients of sum(y v) for a seeded v, end to end in the order of the operands' letters.
  Value gradients_of(const Value& y) {
    std::vector<Value> values;
    for (const auto& [letter, value] : operands) values.push_back(value);
    values = gradients(sum(y * built.input(seeded::tensor(y.shape(), seed_).to(y.dtype()))), values);
    for (Value& value : values) value = reshape(value, {-1});
    return concat(values, 0);
  }

  Value integers(const std::string& key, const Shape& shape) {
    return has(key) ? built.input(Tensor(shape, list(key)).to(DType::i32)) : Value();
  }

  std::string op;
  CaseGraph built;
  std::map<char, Value> operands;

 private:
  std::uint32_t seed_ = 0;
  std::map<std::string, Shape> lists_;
};

}  // namespace pumice::test
