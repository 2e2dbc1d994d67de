// A correct dispatcher.align in one block, for faults to patch. Each thread counts a run of pairs in a row of
// counters of its own, so no atomic is needed.
//
// The counters are 32-bit in shared memory if they fit there, else 16-bit if the pairs are few enough for
// that, and else 32-bit in the workspace.
#include <cstdint>
#include <warpsift/plugin.hpp>

namespace warpsift::kernels {
namespace {

constexpr int threads = 64;
constexpr size_t shared_limit = 48 * 1024;

struct Arguments {
  const int* expert_ids;
  int pairs;
  int experts;
  int block_size;
  int* sorted_pairs;
  int* block_experts;
  int* used_rows;
};

template <class Counter>
size_t counter_bytes(int experts) {
  return sizeof(Counter) * (threads + 1) * experts;
}

/// `starts` has an entry for each expert. `counters` is null if they are in shared memory.
template <class Counter>
__global__ void align_pairs(Arguments a, int* starts, Counter* counters) {
  extern __shared__ int shared[];
  if (counters == nullptr) counters = reinterpret_cast<Counter*>(shared);
  const int run = (a.pairs + threads - 1) / threads;
  const int first = threadIdx.x * run;
  const int end = min(a.pairs, first + run);
  Counter* const before = counters + threadIdx.x * a.experts;
  Counter* const own = before + a.experts;
  const Counter* const totals = counters + threads * a.experts;

  for (int e = 0; e < a.experts; ++e) own[e] = 0;
  for (int pair = first; pair < end; ++pair) ++own[a.expert_ids[pair]];
  __syncthreads();
  for (int e = threadIdx.x; e < a.experts; e += threads) {
    counters[e] = 0;
    for (int row = 1; row <= threads; ++row)
      counters[row * a.experts + e] += counters[(row - 1) * a.experts + e];
  }
  __syncthreads();
  if (threadIdx.x == 0) {
    int used = 0;
    for (int e = 0; e < a.experts; ++e) {
      starts[e] = used;
      for (const int filled = used + totals[e]; used < filled; used += a.block_size)
        a.block_experts[used / a.block_size] = e;
    }
    *a.used_rows = used;
  }
  __syncthreads();
  for (int e = threadIdx.x; e < a.experts; e += threads) {
    for (int row = starts[e] + totals[e]; row % a.block_size != 0; ++row) a.sorted_pairs[row] = a.pairs;
  }
  for (int pair = first; pair < end; ++pair) {
    const int e = a.expert_ids[pair];
    a.sorted_pairs[starts[e] + before[e]++] = pair;
  }
}

void run(const plugin::Call& call) {
  const plugin::Tensor ids = call["expert_ids"];
  const Arguments a{ids.data<int>(),
                    static_cast<int>(ids.size(0) * ids.size(1)),
                    call["experts"].scalar<int>(),
                    call["block_size"].scalar<int>(),
                    call["sorted_pairs"].data<int>(),
                    call["block_experts"].data<int>(),
                    call["used_rows"].data<int>()};
  int* const starts = call["workspace"].data<int>();
  const size_t wide = counter_bytes<int>(a.experts);
  const size_t narrow = counter_bytes<uint16_t>(a.experts);
  if (wide <= shared_limit) {
    align_pairs<int><<<1, threads, wide, call.stream()>>>(a, starts, nullptr);
  } else if (narrow <= shared_limit && a.pairs <= UINT16_MAX) {
    align_pairs<uint16_t><<<1, threads, narrow, call.stream()>>>(a, starts, nullptr);
  } else {
    align_pairs<int><<<1, threads, 0, call.stream()>>>(a, starts, starts + a.experts);
  }
  plugin::require(cudaGetLastError());
}

size_t workspace_bytes(const plugin::Call& call) {
  const int experts = call["experts"].scalar<int>();
  return sizeof(int) * experts + counter_bytes<int>(experts);
}

}  // namespace

plugin::Entry dispatcher_tally() {
  return {"dispatcher.align", "dispatcher.align",
          R"({"arguments": [], "workspace": "garbage", "capturable": true, "bucket_order": "token"})", run,
          workspace_bytes};
}

}  // namespace warpsift::kernels
