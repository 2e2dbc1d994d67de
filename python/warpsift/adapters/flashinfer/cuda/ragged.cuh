// FlashInfer's ragged top-k gives an offset index, or an entry of a page table. The adapter supplies offsets
// and tables that it can undo, as selection.py does.
#pragma once

#include "radix.cuh"

namespace {

/// The arguments that sampler.select lacks, in the workspace after the row states.
struct Ragged {
  Ragged(const Call& call, const Options& options)
      : rows(call["scores"].size(0)),
        vocab(call["scores"].size(1)),
        width(options.row_starts ? vocab + margin : vocab),
        top_k(call["top_k"].scalar<int>()),
        lengths(call["lengths"].data<int>()),
        indices(call["indices"].data<int>()),
        source(call["scores"].data<float>()),
        scores(options.row_starts ? call["workspace"].data<float>() + scratch_bytes / sizeof(float) : source),
        table(call["workspace"].data<int>() + scratch_bytes / sizeof(int) + size_t(rows) * width),
        offsets(table + size_t(rows) * width),
        starts(options.row_starts ? offsets + rows : nullptr) {}

  static size_t workspace(const Call& call) {
    return scratch_bytes + 2 * sizeof(int) * call["scores"].size(0) * (call["scores"].size(1) + margin + 1);
  }

  __device__ int start(int row) const { return starts != nullptr ? (3 * row + 1) % margin : 0; }
  __device__ int offset(int row) const { return (row + 1) * width; }

  static constexpr int margin = 8;
  int rows, vocab, width, top_k;
  int *lengths, *indices;
  float *source, *scores;
  int *table, *offsets, *starts;
};

/// One block a row. The table counts down from the row's offset, and +inf surrounds a row that is moved.
__global__ void prepare(Ragged r) {
  const int row = blockIdx.x;
  const int start = r.start(row);
  for (int i = threadIdx.x; i < r.width; i += blockDim.x) {
    const size_t at = size_t(row) * r.width + i;
    r.table[at] = r.offset(row) - i;
    if (r.starts == nullptr) continue;
    r.scores[at] = i >= start && i < start + r.vocab ? r.source[size_t(row) * r.vocab + i - start] : INFINITY;
  }
  if (threadIdx.x != 0) return;
  r.offsets[row] = r.offset(row);
  if (r.starts != nullptr) r.starts[row] = start;
}

/// One block a row. The filler stays -1, and nothing else may become it.
__global__ void undo(Ragged r, bool through_table) {
  const int row = blockIdx.x;
  for (int i = threadIdx.x; i < r.top_k; i += blockDim.x) {
    int& index = r.indices[size_t(row) * r.top_k + i];
    if (index == -1) continue;
    index = through_table ? r.offset(row) - index - r.start(row) : index - r.offset(row);
    if (index == -1) index = -2;
  }
}

/// Surrounds `launch`, which returns FlashInfer's status.
template <class Launch>
void select_ragged(const Call& call, const Options& options, bool through_table, Launch launch) {
  const Ragged ragged(call, options);
  prepare<<<ragged.rows, 128, 0, call.stream()>>>(ragged);
  require(launch(ragged));
  undo<<<ragged.rows, 128, 0, call.stream()>>>(ragged, through_table);
  require(cudaGetLastError());
}

}  // namespace
