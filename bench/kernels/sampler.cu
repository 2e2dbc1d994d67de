// Times the bundled sampler beside FlashInfer's and beside one read of the logits, and on rows of ties and
// -inf.
#include <cmath>
#include <numeric>

#include "bench/kernels/flashinfer_sampler.hpp"
#include "bench/kernels/timing.cuh"
#include "kernels/sampler/common/philox.cuh"
#include "kernels/sampler/common/sampler.hpp"

namespace warpsift::bench {
namespace {

namespace sampler = kernels::sampler;

constexpr int vocab = 151936;
constexpr int k = 50;
constexpr float p = 0.9F;

enum class Pattern {
  normal,
  all_equal,
  four_values,
  whole_numbers,
  plateau,
  half_masked,
  mostly_masked,
  tail_masked
};

__global__ void fill(float* logits, Pattern pattern) {
  const size_t i = static_cast<size_t>(blockIdx.x) * blockDim.x + threadIdx.x;
  const uint64_t bits = sampler::philox(1, i);
  const auto uniform = [bits](int shift) { return (((bits >> shift) & 0xffffff) + 1) * 0x1p-24F; };
  const float normal = 2 * sqrtf(-2 * logf(uniform(16))) * cospif(2 * uniform(40));
  float logit = normal;
  if (pattern == Pattern::all_equal) logit = 1;
  if (pattern == Pattern::four_values) logit = bits % 4;
  if (pattern == Pattern::whole_numbers) logit = rintf(normal);
  if (pattern == Pattern::plateau && bits % 4096 != 0) logit = -10;
  if (pattern == Pattern::half_masked && bits % 2 != 0) logit = -INFINITY;
  if (pattern == Pattern::mostly_masked && bits % 4096 != 0) logit = -INFINITY;
  if (pattern == Pattern::tail_masked && i % vocab >= 12000) logit = -INFINITY;
  logits[i] = logit;
}

/// No logit is NaN, so this only reads; but the compiler cannot know that.
__global__ void flag_nan(const float4* logits, bool* found) {
  const float4 four = logits[static_cast<size_t>(blockIdx.x) * blockDim.x + threadIdx.x];
  if (isnan(four.x + four.y + four.z + four.w)) *found = true;
}

std::vector<int64_t> counting(int size) {
  std::vector<int64_t> values(size);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

/// The filters that a measure uses, and whether it draws a token or writes the rows.
struct Job {
  const char* name;
  bool top_k;
  bool top_p;
  bool draws;
};

constexpr Job sample_both{"sample, k = 50, p = 0.9", true, true, true};
constexpr Job mask_top_k{"top-k mask, k = 50", true, false, false};
constexpr Job sample_top_p{"sample, p = 0.9", false, true, true};
constexpr Job mask_top_p{"top-p filter, p = 0.9", false, true, false};

/// The buffers of one batch size, and the comparisons made on them.
class Comparison {
 public:
  explicit Comparison(int rows) : rows_(rows) {}

  void against_peers() const {
    set_logits(Pattern::normal);
    const double both = time(sample_both);
    report_fastest(sample_both, both, top_k_top_p_paths());
    report(sample_both.name, shape(), both, "one read of the logits", time_read());
    report_fastest(mask_top_k, time(mask_top_k), {{"mask", [&](const FlashInfer& peer, int copy) {
                                                     peer.top_k_mask(logits(copy), vocab, top_k_.data(),
                                                                     out(copy));
                                                   }}});
    report_fastest(sample_top_p, time(sample_top_p),
                   {{"softmax + top-p sample", [&](const FlashInfer& peer, int copy) {
                       peer.softmax(logits(copy), vocab, probs_.data());
                       sample_probs(peer, probs_.data(), vocab, copy);
                     }}});
    report_fastest(mask_top_p, time(mask_top_p),
                   {{"softmax + top-p renorm", [&](const FlashInfer& peer, int copy) {
                       peer.softmax(logits(copy), vocab, probs_.data());
                       peer.top_p_renorm(probs_.data(), vocab, top_p_.data(), out(copy));
                     }}});
  }

  /// Reports the pattern on which the job is slowest.
  void against_random_rows(const Job& job) const {
    constexpr std::pair<Pattern, const char*> patterns[] = {
        {Pattern::all_equal, "all equal"},         {Pattern::four_values, "four values"},
        {Pattern::whole_numbers, "whole numbers"}, {Pattern::plateau, "spikes on a plateau"},
        {Pattern::half_masked, "half -inf"},       {Pattern::mostly_masked, "nearly all -inf"},
        {Pattern::tail_masked, "-inf past 12,000"}};
    std::pair<double, std::string> slowest;
    for (const auto& [pattern, name] : patterns) {
      set_logits(pattern);
      slowest = std::max(slowest, {time(job), name});
    }
    set_logits(Pattern::normal);
    report(std::string(job.name) + ", ties or -inf", shape() + ", " + slowest.second, slowest.first,
           "the same on random rows", time(job));
  }

 private:
  struct Path {
    const char* name;
    std::function<void(const FlashInfer&, int copy)> launch;
  };

  /// FlashInfer's top-k-first path is timed without its sort of the k values and its final token look-up.
  std::vector<Path> top_k_top_p_paths() const {
    const auto top_k_first = [this](bool deterministic) {
      return [this, deterministic](const FlashInfer& peer, int copy) {
        peer.top_k(logits(copy), vocab, k, deterministic, masked_.data(), indices_.data());
        peer.softmax(masked_.data(), k, probs_.data());
        sample_probs(peer, probs_.data(), k, copy);
      };
    };
    const auto mask_first = [this](const FlashInfer& peer, int copy) {
      peer.top_k_mask(logits(copy), vocab, top_k_.data(), masked_.data());
      peer.softmax(masked_.data(), vocab, probs_.data());
      sample_probs(peer, probs_.data(), vocab, copy);
    };
    const auto joint = [this](const FlashInfer& peer, int copy) {
      peer.softmax(logits(copy), vocab, probs_.data());
      peer.joint_sample(probs_.data(), vocab, top_k_.data(), top_p_.data(), copy, tokens_.data(),
                        flags_.data());
    };
    return {{"top-k first", top_k_first(false)},
            {"deterministic top-k first", top_k_first(true)},
            {"mask + softmax + top-p sample", mask_first},
            {"softmax + joint sample", joint}};
  }

  void sample_probs(const FlashInfer& peer, float* probs, int width, int seed) const {
    peer.top_p_sample(probs, width, top_p_.data(), seed, tokens_.data(), flags_.data());
  }

  void report_fastest(const Job& job, double ours_us, const std::vector<Path>& paths) const {
    std::pair<double, std::string> fastest{INFINITY, ""};
    for (const Path& path : paths) {
      const double peer_us = median_us(copies_, [&](int copy, cudaStream_t stream) {
        path.launch(FlashInfer{rows_, peer_state_.data(), peer_scratch_.data(), stream}, copy);
      });
      fastest = std::min(fastest, {peer_us, path.name});
    }
    report(job.name, shape(), ours_us, "FlashInfer " + fastest.second, fastest.first);
  }

  double time(const Job& job) const {
    return median_us(copies_, [&](int copy, cudaStream_t stream) {
      sampler::Batch batch{{logits(copy), vocab}, sampler::Element::float32, rows_, vocab};
      if (job.top_k) batch.top_k = {top_k_.data()};
      if (job.top_p) batch.top_p = top_p_.data();
      const sampler::Draws draws{seeds_.data() + copy * rows_, nullptr, {tokens_.data()}};
      require(job.draws ? sampler::sample(batch, draws, {}, workspace_.data(), stream)
                        : sampler::filter(batch, {out(copy), vocab}, workspace_.data(), stream));
    });
  }

  double time_read() const {
    return median_us(copies_, [&](int copy, cudaStream_t stream) {
      const int threads = rows_ % 8 == 0 ? 256 : 32;  // Divides the vectors of the batch.
      flag_nan<<<size_ / 4 / threads, threads, 0, stream>>>(reinterpret_cast<const float4*>(logits(copy)),
                                                            flags_.data());
    });
  }

  void set_logits(Pattern pattern) const {
    constexpr int threads = 128;
    static_assert(vocab % threads == 0);
    fill<<<copies_ * size_ / threads, threads>>>(logits_.data(), pattern);
    require(cudaGetLastError());
  }

  float* logits(int copy) const { return logits_.data() + copy * size_; }
  float* out(int copy) const { return out_.data() + copy * size_; }
  std::string shape() const { return std::to_string(rows_) + " x " + std::to_string(vocab); }

  int rows_;
  size_t size_ = static_cast<size_t>(rows_) * vocab;
  int copies_ = copies_past_cache(size_ * sizeof(float));
  DeviceArray<float> logits_{copies_ * size_};
  DeviceArray<float> out_{copies_ * size_};
  DeviceArray<float> masked_{size_};
  DeviceArray<float> probs_{size_};
  DeviceArray<int32_t> top_k_{std::vector<int32_t>(rows_, k)};
  DeviceArray<float> top_p_{std::vector<float>(rows_, p)};
  DeviceArray<int64_t> seeds_{counting(copies_ * rows_)};
  DeviceArray<int32_t> indices_{static_cast<size_t>(rows_) * k};
  DeviceArray<int32_t> tokens_{static_cast<size_t>(rows_)};
  DeviceArray<bool> flags_{static_cast<size_t>(rows_)};
  DeviceArray<char> workspace_{sampler::workspace_bytes(rows_, vocab)};
  DeviceArray<char> peer_state_{FlashInfer::state_bytes};
  DeviceArray<char> peer_scratch_{FlashInfer::scratch_bytes};
};

}  // namespace
}  // namespace warpsift::bench

int main() try {
  using namespace warpsift::bench;
  for (const int rows : {1, 32, 256}) {
    const Comparison comparison(rows);
    comparison.against_peers();
    for (const Job& job : {sample_both, mask_top_k, sample_top_p, mask_top_p})
      comparison.against_random_rows(job);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "bench-sampler: %s\n", error.what());
  return 3;
}
