#pragma once

// What a `Model` and its streams share.

#include <atomic>
#include <future>
#include <mutex>
#include <thread>

#include "models/florence2/scheduler.h"
#include "models/florence2/vocabulary.h"

namespace pumice::florence2 {

struct detail::ModelData {
  ModelData(Config config, const std::string& folder, const Device& device, const ModelOptions& options);

  /// `image` is null to compile for a request without running it.
  Query query_for(const ImagePtr& image, Size size, const Request& request) const;
  Result result_of(const generate::Sequence& answer, Task task, Size size) const;

  std::shared_future<Vocabulary> vocabulary;
  Engine engine;
  std::mutex mutex;
  std::atomic<std::thread::id> holder;
};

/// One thread's use of the engine. A callback that came back for another would otherwise hang.
class EngineTurn {
 public:
  explicit EngineTurn(detail::ModelData& data);
  ~EngineTurn();
  EngineTurn(const EngineTurn&) = delete;
  EngineTurn& operator=(const EngineTurn&) = delete;

 private:
  detail::ModelData& data_;
};

}  // namespace pumice::florence2
