#include <functional>
#include <queue>
#include <utility>

#include "tokenizer/data.h"

namespace pumice::tokenizer {
namespace {

/// A word's tokens as a linked list, with a heap of the possible merges, so that a long word takes n log n.
class WordMerger {
 public:
  WordMerger(const TokenizerData& data, std::string_view word) : data_(data) {
    for (const char byte : word) {
      const std::int32_t id = data.byte_ids[static_cast<unsigned char>(byte)];
      if (id >= 0) links_.push_back({id, links_.size() - 1, links_.size() + 1});
    }
    for (std::size_t at = 0; at < links_.size(); ++at) offer(at);
  }

  void merge_all() {
    while (!offers_.empty()) {
      const auto [rank, at] = offers_.top();
      offers_.pop();
      const Merge* const merge = merge_at(at);
      if (merge == nullptr || merge->rank != rank) continue;  // a neighbour has changed since the offer
      Link& left = links_[at];
      Link& right = links_[left.next];
      left = {merge->result, left.previous, right.next};
      right.id = merged_away;
      if (left.next < links_.size()) links_[left.next].previous = at;
      offer(left.previous);
      offer(at);
    }
  }

  void append_to(std::vector<std::int32_t>& ids) const {
    for (std::size_t at = 0; at < links_.size(); at = links_[at].next) ids.push_back(links_[at].id);
  }

 private:
  static constexpr std::int32_t merged_away = -1;

  struct Link {
    std::int32_t id;
    std::size_t previous;  ///< Out of range at either end of the word.
    std::size_t next;
  };
  using Offer = std::pair<std::int32_t, std::size_t>;  ///< A merge's rank and its left token.

  const Merge* merge_at(std::size_t at) const {
    if (at >= links_.size() || links_[at].id == merged_away || links_[at].next >= links_.size()) return nullptr;
    const auto found = data_.merges.find(token_pair(links_[at].id, links_[links_[at].next].id));
    return found == data_.merges.end() ? nullptr : &found->second;
  }

  void offer(std::size_t at) {
    if (const Merge* const merge = merge_at(at)) offers_.emplace(merge->rank, at);
  }

  const TokenizerData& data_;
  std::vector<Link> links_;
  std::priority_queue<Offer, std::vector<Offer>, std::greater<>> offers_;
};

}  // namespace

void merge_bytes(const TokenizerData& data, std::string_view word, std::vector<std::int32_t>& ids) {
  WordMerger merger(data, word);
  merger.merge_all();
  merger.append_to(ids);
}

}  // namespace pumice::tokenizer
