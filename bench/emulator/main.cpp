// Times FlashInfer's top-k sampler on the emulator, with every check on, and prints JSON lines.
#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ctime>
#include <filesystem>
#include <random>
#include <span>
#include <stdexcept>

#include "bench/emulator/samplers.hpp"
#include "emulator/control.h"

namespace {

constexpr uint32_t top_k = 50;
constexpr double seconds_per_size = 2;

double cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

/// Memory that both sides can use. It lasts until the program ends.
template <class T>
std::span<T> managed(size_t count) {
  void* pointer = nullptr;
  if (cudaMallocManaged(&pointer, count * sizeof(T), cudaMemAttachGlobal) != cudaSuccess)
    throw std::bad_alloc();
  return {static_cast<T*>(pointer), count};
}

/// One row, the softmax of normal logits.
class Row {
 public:
  explicit Row(uint32_t vocabulary) : probabilities_(managed<float>(vocabulary)) {
    std::mt19937 random(vocabulary);
    std::normal_distribution<float> logit(0, 2);
    double sum = 0;
    for (float& value : probabilities_) sum += value = std::exp(logit(random));
    for (float& value : probabilities_) value = static_cast<float>(value / sum);
    std::vector<float> sorted(probabilities_.begin(), probabilities_.end());
    std::ranges::sort(sorted, std::greater{});
    cut_ = sorted[top_k - 1];
  }

  /// Draws a token and checks it, so that a broken launch cannot pass for a quick one.
  void sample(decltype(&sample_top_k) sampler, uint64_t seed) {
    token_[0] = -1;
    const cudaError_t error = sampler(probabilities_.data(), token_.data(), valid_.data(), top_k,
                                      static_cast<uint32_t>(probabilities_.size()), seed);
    const char* message = nullptr;
    if (warpsift_emulator_take_fault(&message) != WARPSIFT_EMULATOR_NO_FAULT)
      throw std::runtime_error(message);
    if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorName(error));
    const auto token = static_cast<size_t>(token_[0]);
    if (token >= probabilities_.size() || probabilities_[token] < cut_)
      throw std::runtime_error("a token outside the top k was drawn");
  }

 private:
  std::span<float> probabilities_;
  std::span<int> token_ = managed<int>(1);
  std::span<bool> valid_ = managed<bool>(1);
  float cut_ = 0;
};

void run(const char* kernels) {
  Row first(64);
  const double before_loading = cpu_seconds();
  void* plugin = dlopen(kernels, RTLD_NOW);
  if (plugin == nullptr) throw std::runtime_error(dlerror());
  if (const char* reason = warpsift_emulator_inspect(kernels)) throw std::runtime_error(reason);
  const auto sampler = reinterpret_cast<decltype(&sample_top_k)>(dlsym(plugin, "sample_top_k"));
  first.sample(sampler, 0);
  fmt::print("{{\"measure\": \"first_launch\", \"cpu_seconds\": {:.3f}}}\n", cpu_seconds() - before_loading);

  for (const uint32_t vocabulary : {64, 1024, 131072}) {
    Row row(vocabulary);
    const double start = cpu_seconds();
    uint64_t launches = 0;
    while (cpu_seconds() - start < seconds_per_size) row.sample(sampler, launches++);
    fmt::print(
        "{{\"measure\": \"top_k_sampler\", \"vocabulary\": {}, \"k\": {}, \"launches_per_cpu_second\": "
        "{:.1f}}}\n",
        vocabulary, top_k, static_cast<double>(launches) / (cpu_seconds() - start));
  }
}

}  // namespace

int main(int /*argc*/, char** argv) {
  try {
    run((std::filesystem::path(argv[0]).parent_path() / "bench-emulator-kernels.so").c_str());
  } catch (const std::exception& error) {
    fmt::print(stderr, "bench-emulator: {}\n", error.what());
    return 1;
  }
}
