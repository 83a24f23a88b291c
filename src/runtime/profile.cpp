#include <fmt/core.h>
#include <pumice/profile.h>
#include <pumice/text.h>

#include <algorithm>
#include <map>

namespace pumice {
namespace {

struct KernelTotal {
  std::string name;
  int calls = 0;
  double microseconds = 0, bytes = 0, flops = 0;

  void add(const KernelTime& kernel) {
    ++calls;
    microseconds += kernel.duration_us;
    bytes += kernel.bytes;
    flops += kernel.flops;
  }

  std::string row(double all_microseconds) const {
    const double time = std::max(microseconds, 1e-3);
    return fmt::format("{:9.3f} {:5.1f} {:6} {:9.1f} {:9.1f} {:7.0f} {:9.2f} {:8.2f}  {}\n", microseconds / 1e3,
                       100 * microseconds / std::max(all_microseconds, 1e-3), calls, microseconds / std::max(calls, 1),
                       bytes / 1e6, bytes / time / 1e3, flops / 1e9, flops / time / 1e6, name);
  }
};

}  // namespace

std::string Profile::table() const {
  std::map<std::string, KernelTotal> by_name;
  KernelTotal all{"total"};
  for (const KernelTime& kernel : kernels) {
    const std::string name = kernel.graph + ": " + kernel.kernel;
    by_name.try_emplace(name, KernelTotal{name}).first->second.add(kernel);
    all.add(kernel);
  }
  std::vector<KernelTotal> totals;
  totals.reserve(by_name.size());
  for (auto& entry : by_name) totals.push_back(std::move(entry.second));
  std::ranges::stable_sort(totals, std::greater{}, &KernelTotal::microseconds);

  std::string text = fmt::format("{:>9} {:>5} {:>6} {:>9} {:>9} {:>7} {:>9} {:>8}  {}\n", "ms", "%", "calls", "us each",
                                 "MB", "GB/s", "GFLOP", "TFLOP/s", "kernel");
  for (const KernelTotal& total : totals) text += total.row(all.microseconds);
  return text + all.row(all.microseconds);
}

std::string Profile::chrome_trace() const {
  std::string text = "{\"traceEvents\": [";
  for (const KernelTime& kernel : kernels) {
    text += &kernel == kernels.data() ? "\n" : ",\n";
    text += fmt::format(
        R"({{"name": {}, "cat": {}, "ph": "X", "pid": 0, "tid": 0, "ts": {:.3f}, "dur": {:.3f}, "args": {{"bytes": {:.0f}, "flops": {:.0f}}}}})",
        json_string(kernel.kernel), json_string(kernel.graph), kernel.start_us, kernel.duration_us, kernel.bytes,
        kernel.flops);
  }
  return text + "\n]}\n";
}

}  // namespace pumice
