#include "backends/cpu/constants.h"

#include "plan/builder.h"

namespace pumice::cpu {
namespace {

/// Constants are only ever read, though they share a table of addresses with memory that is written.
std::byte* address_of(const Tensor& tensor) { return static_cast<std::byte*>(const_cast<void*>(tensor.data())); }

}  // namespace

std::byte* Constants::cached(const std::string& key, const std::function<std::shared_ptr<Buffer>()>& make) {
  std::shared_ptr<Buffer> buffer = cache_.find(key);
  if (!buffer) {
    buffer = make();
    cache_.store(key, buffer);
  }
  held_.push_back(buffer);
  return HostBuffer::data_of(*buffer);
}

const std::byte* Constants::packed(const plan::View& operand, const std::string& form, Index bytes, const Pack& pack) {
  packed_.insert(&operand);
  const ir::Constant& constant = *plan_.storages[operand.storage].constant;
  return cached(plan::packing_key(constant, operand) + " " + form, [&] {
    const Tensor source = constant.load();
    std::shared_ptr<Buffer> buffer = allocator_.allocate(bytes);
    const Pointer start = {address_of(source), source.dtype(), static_cast<Index>(size_of(source.dtype()))};
    pack(start + operand.offset, HostBuffer::data_of(*buffer));
    return buffer;
  });
}

std::byte* Constants::plain(int storage) {
  const ir::Constant& constant = *plan_.storages[storage].constant;
  return cached(constant.key + " plain", [&]() -> std::shared_ptr<Buffer> {
    const auto source = std::make_shared<Tensor>(constant.load());
    const std::size_t bytes = source->bytes();
    constexpr std::size_t large = 1 << 20;
    if (bytes >= large) {
      return std::make_shared<HostBuffer>(std::shared_ptr<std::byte>(source, address_of(*source)), bytes);
    }
    std::shared_ptr<Buffer> aligned = allocator_.allocate(bytes);
    aligned->write(0, source->data(), bytes);
    return aligned;
  });
}

}  // namespace pumice::cpu
