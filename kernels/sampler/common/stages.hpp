// The stages behind the launchers, and what they hand each other through the workspace.
#pragma once

#include "kernels/sampler/common/sampler.hpp"

namespace warpsift::kernels::sampler {

constexpr int warp_size = 32;
constexpr int max_block_size = 1024;
/// The logits that a lane loads with one instruction.
constexpr int pack_size = 4;
constexpr int packs_per_lane = 2;
/// The logits that a warp reads at a time.
constexpr int chunk_size = warp_size * packs_per_lane * pack_size;
constexpr int bins_per_thread = 4;

/// The chunks of a row. They start on vector boundaries, so the first may begin before the row does.
constexpr __host__ __device__ int chunk_count(int vocab) {
  return (vocab + pack_size - 1 + chunk_size - 1) / chunk_size;
}

/// Lets later stages skip reading a chunk that has no logit above their threshold.
struct alignas(8) ChunkSummary {
  float max;
  uint32_t ties;  ///< How many logits equal `max`.
};

/// What the filters keep of a row.
struct Cut {
  float cutoff;    ///< Logits from this value up are kept.
  int only_token;  ///< If it is not negative, only this token is kept.
  float max;
  float temperature;  ///< 1 in a greedy row.
  float log_mass;     ///< Logarithm of the kept sum of exp((x - max) / T). Set only by a draw.
};

struct Workspace {
  ChunkSummary* summaries;  ///< [rows, chunk_count]
  uint64_t* mass_bins;      ///< [rows, mass_bin_count], or null if `bin_mass` does not run.
  Cut* cuts;                ///< [rows]
};

/// The bins of a row in `Workspace::mass_bins`: those of a full block's histogram.
constexpr int mass_bin_count = max_block_size * bins_per_thread;

/// Fills `summaries`.
cudaError_t summarize(const Batch& batch, const Workspace& workspace, cudaStream_t stream);

/// Fills `mass_bins` with the first histogram of a top-p search that no top-k precedes.
cudaError_t bin_mass(const Batch& batch, const Workspace& workspace, cudaStream_t stream);

/// Fills `cuts`, and draws tokens unless `draws.tokens` is null.
cudaError_t find_cuts(const Batch& batch, const Draws& draws, const Workspace& workspace,
                      cudaStream_t stream);

/// Applies `cuts` to the logits.
cudaError_t write_masked(const Batch& batch, Matrix out, const Workspace& workspace, cudaStream_t stream);
cudaError_t write_log_probs(const Batch& batch, Matrix out, const Workspace& workspace, cudaStream_t stream);

}  // namespace warpsift::kernels::sampler
