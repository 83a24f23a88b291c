#pragma once

// What the model sees of a file: the whole image or a crop. Requests that share a view share the vision tower's run,
// and views of one file share its decoding.

#include <atomic>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "models/florence2/jobs/item.h"

namespace pumice::florence2::jobs {

struct Decoded {
  Image image;
  FileId file;
  std::string notice;
};

/// Computes a value once, and then gives every caller that value or the error. Any thread may call it.
template <class Value>
class Once {
 public:
  template <class Compute>
  const Value& get(const Compute& compute) {
    const std::lock_guard lock(mutex_);
    try {
      if (!value_ && !error_) value_ = compute();
    } catch (const std::exception&) {
      error_ = std::current_exception();
    }
    if (error_) std::rethrow_exception(error_);
    return value_.value();
  }

 private:
  std::mutex mutex_;
  std::optional<Value> value_;
  std::exception_ptr error_;
};

class View {
 public:
  explicit View(std::optional<Crop> crop = {},
                std::shared_ptr<Once<Decoded>> source = std::make_shared<Once<Decoded>>())
      : crop_(crop), source_(std::move(source)) {}

  /// Gives the item its file, size and notice, and its `original` if it needs one. Any thread may call it.
  void load(Item& item, const Model& model, const ImageOptions& options);

  // These need it loaded.

  const PreparedImage& prepared() const { return loaded_.load()->prepared; }
  /// From the whole image's coordinates to the crop's, and back.
  Request within(Request request) const;
  Result in_whole_image(Result result) const;
  /// Whether it was loaded from the file that `path` names now.
  bool is_current(const std::string& path) const;

  std::optional<EncodedImage> encoded;
  bool could_widen = false;  ///< Tells the model that encoded it from one that replaces it.

 private:
  struct Loaded {
    PreparedImage prepared;
    Size whole;
    float left, top;
    FileId file;
    std::uint64_t modified;
    std::string notice;
  };

  std::optional<Crop> crop_;
  std::shared_ptr<Once<Decoded>> source_;  ///< Let go once loaded, since it holds the full-size image.
  Once<Loaded> once_;
  std::atomic<const Loaded*> loaded_ = nullptr;
};

/// Remembers the latest views, for requests that arrive one after another.
class ViewCache {
 public:
  /// Gives a view to each line of a request file, and sorts them so that those of one image and crop are adjacent.
  void share_views(std::vector<Item>& items);

 private:
  struct Entry {
    std::string path;
    std::optional<Crop> crop;
    std::shared_ptr<View> view;
  };

  std::shared_ptr<View> view_of(const Item& item, const std::shared_ptr<Once<Decoded>>& source);

  std::deque<Entry> latest_;
};

}  // namespace pumice::florence2::jobs
