#pragma once

// Greedy and beam search that stay on the device, for any decoder whose step is one graph.

#include <pumice/compile.h>

#include <functional>

#include "ops/decoding.h"
#include "text/search_replay.h"

namespace pumice::text {

inline constexpr int max_beams = 64;

/// Declares the states of `searches` searches, each with room for `capacity` tokens, the start token included.
PUMICE_API ops::SearchState declare_search(Graph& graph, int searches, int beams, int capacity);
/// Ends a step's graph: picks the next tokens from f32 `logits` [searches * beams, vocabulary].
PUMICE_API void advance_search(Graph& graph, const ops::SearchState& state, const Value& logits);

struct SearchHooks {
  /// Gets each search's tokens after the start token, once they are certain.
  std::function<void(int search, int token, bool is_last)> on_token = {};
  /// Called before each submission. It may throw.
  std::function<void()> checkpoint = {};
};

/// Runs a step graph that was built with the two functions above.
class PUMICE_API Searcher {
 public:
  explicit Searcher(const Executable& step);

  Session& session() { return session_; }
  /// How many searches the graph runs at once.
  int width() { return static_cast<int>(session_.tensor("log").type().shape[1]); }
  /// Runs the first `count` searches to their ends. The others' rows are computed and ignored.
  std::vector<Sequence> run(const SearchSettings& settings, int count, const SearchHooks& hooks = {});

  /// Starts again from the start token. Caches need no clearing: no step reads past its position.
  void reset(const SearchSettings& settings);
  /// Runs one step on `token` in every row, whatever the search picked.
  void force(int token);

 private:
  int steps_to_read(int steps_done, bool streaming) const;
  /// Runs on until the log has steps `first` to `first + count`, and fetches those into `log_`.
  void read_steps(int first, int count, int max_steps);

  Session session_;
  bool is_gpu_;
  DeviceTensor mailbox_;
  std::vector<std::int32_t> rules_;  ///< As last written.
  int start_token_ = -1;             ///< Likewise.
  std::vector<float> log_;
};

}  // namespace pumice::text
