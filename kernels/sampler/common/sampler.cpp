#include "kernels/sampler/common/sampler.hpp"

#include <algorithm>

#include "kernels/sampler/common/stages.hpp"

namespace warpsift::kernels::sampler {
namespace {

/// With more rows than this, a block for each keeps the GPU busy enough.
constexpr int max_split_rows = 64;
/// A shorter row is binned in less time than another launch takes.
constexpr int min_split_vocab = 32768;

size_t summary_total(int rows, int vocab) { return static_cast<size_t>(rows) * chunk_count(vocab); }

/// Never falls as rows are added, so the workspace of a batch serves every smaller one.
size_t mass_bin_total(int rows, int vocab) {
  return vocab >= min_split_vocab ? static_cast<size_t>(std::min(rows, max_split_rows)) * mass_bin_count : 0;
}

Workspace carve(const Batch& batch, void* memory) {
  auto* summaries = static_cast<ChunkSummary*>(memory);
  auto* mass_bins = reinterpret_cast<uint64_t*>(summaries + summary_total(batch.rows, batch.vocab));
  auto* cuts = reinterpret_cast<Cut*>(mass_bins + mass_bin_total(batch.rows, batch.vocab));
  const bool splits = batch.top_p != nullptr && batch.top_k.data == nullptr && batch.rows <= max_split_rows &&
                      batch.vocab >= min_split_vocab;
  return {summaries, splits ? mass_bins : nullptr, cuts};
}

cudaError_t cut_rows(const Batch& batch, const Draws& draws, const Workspace& workspace,
                     cudaStream_t stream) {
  if (batch.rows < 0 || batch.vocab < 1 || batch.vocab > max_vocab) return cudaErrorInvalidValue;
  cudaError_t status = summarize(batch, workspace, stream);
  if (status == cudaSuccess && workspace.mass_bins != nullptr) status = bin_mass(batch, workspace, stream);
  return status == cudaSuccess ? find_cuts(batch, draws, workspace, stream) : status;
}

}  // namespace

size_t workspace_bytes(int rows, int vocab) {
  return summary_total(rows, vocab) * sizeof(ChunkSummary) + mass_bin_total(rows, vocab) * sizeof(uint64_t) +
         rows * sizeof(Cut);
}

cudaError_t filter(const Batch& batch, Matrix out, void* workspace, cudaStream_t stream) {
  if (batch.rows == 0) return cudaSuccess;
  const Workspace parts = carve(batch, workspace);
  const cudaError_t status = cut_rows(batch, Draws{}, parts, stream);
  return status == cudaSuccess ? write_masked(batch, out, parts, stream) : status;
}

cudaError_t sample(const Batch& batch, const Draws& draws, Matrix log_probs, void* workspace,
                   cudaStream_t stream) {
  if (batch.rows == 0) return cudaSuccess;
  const Workspace parts = carve(batch, workspace);
  const cudaError_t status = cut_rows(batch, draws, parts, stream);
  if (status != cudaSuccess || log_probs.data == nullptr) return status;
  return write_log_probs(batch, log_probs, parts, stream);
}

}  // namespace warpsift::kernels::sampler
