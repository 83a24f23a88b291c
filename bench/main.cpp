// pumice-bench: times the workloads of bench/peer_*.py, and prints one JSON object a line.

#include "bench.h"
#include "common/device_flags.h"
#include "common/numbers.h"

namespace pumice::bench {
namespace {

constexpr const char* bench_examples = R"(Examples:
  pumice-bench florence2 --model base --batch 1 --batch 32
  pumice-bench florence2 --model base --reference base/reference.safetensors --tier khr
  pumice-bench stream --model base --batch 64 --batch 128
  pumice-bench kernels --device cpu
  pumice-bench usleep --profile=trace.json)";

using Suite = void (*)(const Settings&);

Suite find_suite(const std::vector<std::string>& words) {
  const std::string name = words.size() == 1 ? words[0] : "";
#ifdef PUMICE_BENCH_EEGDM
  if (name == "eegdm") return run_eegdm;
#endif
#ifdef PUMICE_BENCH_FLORENCE2
  if (name == "florence2") return run_florence2;
#endif
#ifdef PUMICE_BENCH_GEMM
  if (name == "gemm") return run_gemm;
#endif
#ifdef PUMICE_BENCH_GROWTH
  if (name == "growth") return run_growth;
#endif
#ifdef PUMICE_BENCH_KERNELS
  if (name == "kernels") return run_kernels;
#endif
#ifdef PUMICE_BENCH_ONNX
  if (name == "onnx") return run_onnx;
#endif
#ifdef PUMICE_BENCH_STREAM
  if (name == "stream") return run_stream;
#endif
#ifdef PUMICE_BENCH_TILES
  if (name == "tiles") return run_tiles;
#endif
#ifdef PUMICE_BENCH_TRAINING
  if (name == "training") return run_training;
#endif
#ifdef PUMICE_BENCH_USLEEP
  if (name == "usleep") return run_usleep;
#endif
#ifdef PUMICE_BENCH_WHISPER
  if (name == "whisper") return run_whisper;
#endif
  throw cli::UsageError("name one suite: " PUMICE_BENCH_SUITES);
}

std::vector<int> parse_batches(const std::vector<std::string>& words) {
  std::vector<int> batches;
  for (const std::string& word : words) {
    int batch = 0;
    if (!cli::read_number(word, batch) || batch < 1) {
      throw cli::UsageError("--batch takes a positive whole number, not '" + word + "'");
    }
    batches.push_back(batch);
  }
  return batches;
}

int run_bench(int argc, char** argv) {
  cli::CommandLine command_line("pumice-bench", "Times Pumice, and prints one JSON object a line.", bench_examples);
  std::vector<std::string> suites, batch_words;
  std::string model, reference;
  int repeats = 0, images = 1024;
  command_line.arguments("SUITE", suites, "one of: " PUMICE_BENCH_SUITES);
  command_line.option("--repeats", "N", repeats, 1, 100000, "timed calls of each workload");
  command_line.option("--model", "DIR", model, "a checkpoint folder");
  command_line.repeated("--batch", "N", batch_words,
                        "images at once, or a stream's slots; repeatable (default 1, or the device's)");
  command_line.option("--images", "N", images, 1, 1000000, "in a stream (default 1024)");
  command_line.option("--reference", "FILE", reference, "also check the answers against PyTorch's in this file");
  cli::DeviceFlags flags;
  cli::add_device_flags(command_line, flags);
  if (!command_line.parse(argc, argv)) return 0;
  if (flags.list_devices) {
    cli::print_devices();
    return 0;
  }

  const Suite suite = find_suite(suites);
  const std::vector<int> batches = parse_batches(batch_words);
  if ((suites[0] == "florence2" || suites[0] == "onnx" || suites[0] == "stream" || suites[0] == "training") &&
      model.empty())
    throw cli::UsageError(suites[0] + " needs --model DIR");
  // Profiling slows every run, so the suites turn it on themselves, after the timing.
  const bool profile = std::exchange(flags.profile, false);
  suite({cli::open_device(flags), flags.precision, model, batches, reference, repeats, profile, flags.trace_path,
         images});
  return 0;
}

}  // namespace
}  // namespace pumice::bench

int main(int argc, char** argv) {
  return pumice::cli::run_main("pumice-bench", [&] { return pumice::bench::run_bench(argc, argv); });
}
