#include "backends/vulkan/mailbox.h"

#include <algorithm>
#include <cstring>

namespace pumice::vulkan {

Mailbox::Mailbox(const Context& context, Queue& queue, std::size_t bytes)
    : queue_(queue), bytes_(bytes), block_(context, std::max<std::size_t>(bytes, 1), Block::Place::host) {
  std::memset(block_.mapped(), 0, bytes);
}

void Mailbox::await_copies() const { queue_.wait(ticket_ ? *ticket_ : queue_.submit({})); }

void Mailbox::write(std::size_t offset, const void* source, std::size_t bytes) {
  await_copies();
  std::memcpy(block_.mapped() + offset, source, bytes);
}

void Mailbox::read(std::size_t offset, void* destination, std::size_t bytes) const {
  await_copies();
  queue_.overflow_watch().check();
  std::memcpy(destination, block_.mapped() + offset, bytes);
}

void Mailbox::copy(std::size_t offset, const Buffer& source, std::size_t source_offset, std::size_t bytes) {
  ticket_.reset();
  ticket_ = queue_.copy_to_host(block_.at(offset), DeviceBuffer::from(source, queue_).at(source_offset), bytes);
}

}  // namespace pumice::vulkan
