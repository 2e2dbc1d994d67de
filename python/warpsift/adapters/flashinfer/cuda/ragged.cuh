// FlashInfer's ragged top-k returns each index plus an offset, or mapped through a page table. The adapter
// supplies offsets and tables from which it can recover the plain indices, as selection.py does.
#pragma once

#include <utility>

#include "radix.cuh"

namespace {

/// The arguments of a call. Those that sampler.select lacks are in the workspace after the row states, and
/// one that the variant does not pass is null.
struct Ragged {
  Ragged(const Call& call, const Options& options)
      : rows(call["scores"].size(0)),
        vocab(call["scores"].size(1)),
        top_k(call["top_k"].scalar<int>()),
        page_bits(options.page_size ? 1 + top_k % 6 : 0),
        pages((vocab >> page_bits) + 1 + margin),
        scores(call["scores"].data<float>()),
        lengths(call["lengths"].data<int>()),
        starts(call.find("starts").data<int>()),
        indices(call["indices"].data<int>()) {
    int* unused = call["workspace"].data<int>() + scratch_bytes / sizeof(int);
    const auto take = [&](bool wanted, size_t per_row) {
      return wanted ? std::exchange(unused, unused + rows * per_row) : nullptr;
    };
    table = take(true, pages);
    offsets = take(true, 1);
    requests = take(options.row_to_batch, 1);
    table_starts = take(options.page_table_row_starts, 1);
    raw_indices = take(options.out_raw_indices, top_k);
  }

  static size_t workspace(const Call& call) {
    const size_t row = call["scores"].size(1) + 1 + margin + 3 + call["indices"].size(1);
    return scratch_bytes + sizeof(int) * call["scores"].size(0) * row;
  }

  __device__ int request(int row) const { return requests != nullptr ? rows - 1 - row : row; }
  __device__ int offset(int row) const { return (row + 1) * pages; }
  __device__ int table_start(int row) const {
    if (table_starts != nullptr) return (3 * row + 1) % margin;
    return starts != nullptr ? starts[row] : 0;
  }

  static constexpr int margin = 8;
  int rows, vocab, top_k, page_bits, pages;
  float* scores;
  int *lengths, *starts, *indices;
  int *table, *offsets, *requests, *table_starts, *raw_indices;
};

/// Fills in the made-up arguments, with one block for each row. A row's table counts down from its offset.
__global__ void prepare(Ragged r) {
  const int row = blockIdx.x;
  for (int i = threadIdx.x; i < r.pages; i += blockDim.x)
    r.table[size_t(row) * r.pages + i] = r.offset(row) - i;
  if (threadIdx.x != 0) return;
  r.offsets[row] = r.offset(row);
  if (r.requests != nullptr) r.requests[row] = r.request(row);
  if (r.table_starts != nullptr) r.table_starts[row] = r.table_start(row);
}

/// Recovers the plain indices, with one block for each row. The filler stays -1, and nothing else may become
/// -1. An index that differs from its raw index becomes -2, which is never right.
__global__ void undo(Ragged r, bool through_table) {
  const int row = blockIdx.x;
  const int page_size = 1 << r.page_bits;
  for (int i = threadIdx.x; i < r.top_k; i += blockDim.x) {
    const size_t at = size_t(row) * r.top_k + i;
    int index = r.indices[at];
    if (index != -1) {
      const int page = r.offset(r.request(row)) - index / page_size - r.table_start(row);
      index = through_table ? page * page_size + index % page_size : index - r.offset(row);
      if (index == -1) index = -2;
    }
    r.indices[at] = r.raw_indices == nullptr || r.raw_indices[at] == index ? index : -2;
  }
}

/// Runs `launch`, which returns FlashInfer's status, between `prepare` and `undo`.
template <class Launch>
void select_ragged(const Call& call, const Options& options, bool through_table, Launch launch) {
  const Ragged ragged(call, options);
  if (ragged.rows > 0) prepare<<<ragged.rows, 128, 0, call.stream()>>>(ragged);
  require(launch(ragged));
  if (ragged.rows > 0) undo<<<ragged.rows, 128, 0, call.stream()>>>(ragged, through_table);
  require(cudaGetLastError());
}

}  // namespace
