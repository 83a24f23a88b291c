#pragma once

// Greedy search, beam search and sampling for any decoder, on the device. See docs/generate.md.

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <pumice/compile.h>
#include <pumice/nn.h>
#include <pumice/search.h>

namespace pumice::generate {

namespace detail {
class Batch;
}  // namespace detail

// ---- The graph of one step

struct StepOptions {
  int slots = 1;     ///< How many requests run at once.
  int capacity = 0;  ///< The most tokens that may follow the start token.
  /// The most that a request may ask for. Only the beams, whether it samples, and the bad words' sizes count.
  SearchConfig search = {};
};

/// What a decoder reads to compute the next logits. It has one row for each beam, and a slot's rows are adjacent.
struct Step {
  Value tokens;          ///< i32 [rows]: each row's latest token.
  nn::CacheIndex cache;  ///< For `nn::cached_attention`. Its `position` is that token's, from 0.
  Value key_lengths;     ///< i32 [slots], for cross-attention: `Request::key_length`, or 0 while the slot is idle.
};

/// Makes `graph` one step of a search. `decoder` adds the model, and returns its logits [rows, vocabulary].
PUMICE_API void build_step(Graph graph, const StepOptions& options, const std::function<Value(const Step&)>& decoder);

// ---- Running it

/// A request's own part of a graph input whose first axis counts the slots, such as its cross-attention keys.
struct SlotInput {
  std::string name;
  DeviceTensor source;  ///< Of the input's type, but for the size of its first axis.
  int index = 0;        ///< Along that axis.
};

struct Request {
  SearchConfig search = {};
  /// Forced after the start token, a step for each. As with transformers' `decoder_input_ids`, they are not new tokens.
  std::vector<int> prefix = {};
  /// As many as the capacity leaves, when absent.
  std::optional<int> max_new_tokens = {};
  /// For sampling. A random one when absent.
  std::optional<std::uint64_t> seed = {};
  std::vector<SlotInput> inputs = {};
  int key_length = std::numeric_limits<int>::max();
  /// Gets each token after the start token once it is certain. It runs inside `advance`, and must not use the
  /// generator. What it throws ends this request alone.
  std::function<void(int token, bool is_last)> on_token = {};
};

struct Sequence {
  std::vector<int> tokens;      ///< From the start token on.
  std::vector<float> logprobs;  ///< The model's, before any rule. 0 for the start token and forced ones.
  bool truncated = false;       ///< Whether the limit ended it.
};

/// Runs a graph from `build_step`, for one thread at a time. Requests enter and leave between steps, each with its own
/// settings, and none affects another's answer.
class PUMICE_API Generator {
 public:
  explicit Generator(const Executable& step);
  Generator(Generator&&) noexcept;
  Generator& operator=(Generator&&) noexcept;
  ~Generator();

  /// For the inputs that all requests share.
  Session& session();
  int free_slots() const;
  /// Whether no request is running.
  bool empty() const;

  /// Puts a request in a free slot, and returns its id: 0, then 1, and so on. Its inputs are copied by this call.
  std::int64_t add(const Request& request);
  /// Frees a request's slot, if it is still running. It gives no outcome.
  void cancel(std::int64_t id);
  /// Cancels every request.
  void clear();

  /// Runs a few steps, and returns the requests that ended in them. If it throws, every request is cancelled.
  std::vector<Outcome<Sequence>> advance();
  /// Starts the steps of the next `advance`, so that a GPU has work while the caller does other things. Optional.
  void submit();
  /// Runs one request to its end, on an empty generator.
  Sequence run(const Request& request);

 private:
  std::unique_ptr<detail::Batch> batch_;
};

}  // namespace pumice::generate
