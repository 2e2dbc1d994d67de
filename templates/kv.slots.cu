// A warpsift target for kv.slots. Put your own code in it, and build it with this CMakeLists.txt:
//
//   cmake_minimum_required(VERSION 3.22)
//   project(mine LANGUAGES CXX CUDA)
//   find_package(warpsift REQUIRED)
//   warpsift_add_plugin(mine mine.cu)
//
// Then run `warpsift check --target build/mine.so`. `warpsift list --op kv.slots` lists the arguments.
#include <warpsift/plugin.hpp>
#include <warpsift/views.cuh>

using warpsift::plugin::Call;
using warpsift::plugin::Ints;
using warpsift::plugin::Tensor;

constexpr int threads = 64;

struct Batch {
  Ints query_starts, seq_lens, request_ids, block_table;
  int64_t requests, width, block_size;

  __device__ int64_t start(int64_t request) const {
    return query_starts.data ? query_starts(request) : request;
  }
  __device__ int64_t block(int64_t request, int64_t column) const {
    return block_table(request_ids.data ? request_ids(request) : request, column);
  }
  /// A position outside the request's row of the table has slot -1.
  __device__ int64_t slot(int64_t request, int64_t position) const {
    if (position < 0 || position / block_size >= width) return -1;
    return block(request, position / block_size) * block_size + position % block_size;
  }
};

/// A block maps one request's new tokens and drafts. One more block marks the padding tokens.
__global__ void slots_kernel(Batch batch, Ints slots, int64_t tokens, Ints positions, Ints token_requests,
                             Ints draft_slots, int drafts) {
  const int64_t request = blockIdx.x;
  if (request == batch.requests) {
    for (int64_t token = batch.start(request) + threadIdx.x; token < tokens; token += threads)
      slots.set(token, 0, -1);
    return;
  }
  const int64_t length = batch.seq_lens(request), end = batch.start(request + 1);
  for (int64_t token = batch.start(request) + threadIdx.x; token < end; token += threads) {
    const int64_t position = length - (end - token);
    slots.set(token, 0, batch.slot(request, position));
    positions.set(token, 0, position);
    token_requests.set(token, 0, request);
  }
  for (int draft = threadIdx.x; draft < drafts; draft += threads)
    draft_slots.set(request, draft, batch.slot(request, length + draft));
}

/// One warp scans the page counts of 32 requests at a time, and each lane lists its request's pages.
__global__ void pages_kernel(Batch batch, Ints page_indptr, Ints page_ids, Ints last_page_lengths) {
  if (threadIdx.x == 0) page_indptr.set(0, 0, 0);
  int64_t listed = 0;
  for (int64_t first = 0; first < batch.requests; first += 32) {
    const int64_t request = first + threadIdx.x;
    const int64_t length = request < batch.requests ? batch.seq_lens(request) : 0;
    const int64_t pages = (length + batch.block_size - 1) / batch.block_size;
    int64_t end = pages;
    for (int lanes = 1; lanes < 32; lanes *= 2) {
      const int64_t before = __shfl_up_sync(~0U, end, lanes);
      if (threadIdx.x >= lanes) end += before;
    }
    end += listed;
    listed = __shfl_sync(~0U, end, 31);
    if (request >= batch.requests) continue;
    page_indptr.set(request + 1, 0, end);
    last_page_lengths.set(request, 0, length == 0 ? 0 : (length - 1) % batch.block_size + 1);
    for (int64_t page = 0; page_ids.data && page < pages; ++page)
      page_ids.set(end - pages + page, 0, batch.block(request, page));
  }
}

void map_slots(const Call& call) {
  const Tensor table = call["block_table"], slots = call.find("slots"), drafts = call.find("draft_slots");
  const Batch batch{call.find("query_starts"),
                    call["seq_lens"],
                    call.find("request_ids"),
                    table,
                    call["seq_lens"].size(0),
                    table.size(1),
                    call["block_size"].scalar<int64_t>()};
  slots_kernel<<<batch.requests + 1, threads, 0, call.stream()>>>(
      batch, slots, slots ? slots.size(0) : 0, call.find("positions"), call.find("token_requests"), drafts,
      drafts ? drafts.size(1) : 0);
  pages_kernel<<<1, 32, 0, call.stream()>>>(batch, call.find("page_indptr"), call.find("page_ids"),
                                            call.find("last_page_lengths"));
  warpsift::plugin::require(cudaGetLastError());
}

constexpr char contract[] = R"({
  "index_dtypes": ["int32", "int64"],
  "arguments": ["query_starts", "request_ids", "slots", "positions", "token_requests", "draft_slots",
                "page_indptr", "page_ids", "last_page_lengths"],
  "omissible": ["query_starts", "request_ids", "slots", "positions", "token_requests", "draft_slots",
                "page_indptr", "page_ids", "last_page_lengths"],
  "layouts": ["row_stride", "offset", "unaligned", "strided_output", "far"],
  "padding_rows": "filled", "capturable": true, "repeatable": true, "batch_invariant": true
})";

WARPSIFT_PLUGIN({"map_slots", "kv.slots", contract, map_slots})
