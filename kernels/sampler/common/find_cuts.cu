// Turns each row's filters into one cutoff, and draws its token.
//
// A block per row, of 32 to 1,024 threads. The chunks' maxima give a floor, a lower bound on the k-th largest
// logit. About k chunks reach it, and they are read once into a shortlist. Rows that overflow it (a large k
// or none, or many ties) are searched with histograms instead. A round of that search reads the chunks above
// the floor twice, until its window fits shared memory, which it usually does after the first round; the draw
// reads them once more.
#include "kernels/sampler/common/draw.cuh"
#include "kernels/sampler/common/philox.cuh"
#include "kernels/sampler/common/select.cuh"
#include "kernels/sampler/common/shortlist.cuh"

namespace warpsift::kernels::sampler {
namespace {

constexpr int shared_bytes_per_thread =
    Histogram::bytes_per_thread + candidates_per_thread * sizeof(Candidate);

template <class T>
__global__ void __launch_bounds__(max_block_size)
    find_cuts_kernel(Batch batch, Draws draws, Workspace workspace) {
  extern __shared__ uint4 shared[];
  const int id = blockIdx.x;
  if (is_padding(batch, id)) return;
  const Row<T> row(batch, workspace, id);
  const Settings settings(batch, id);
  const bool drawing = draws.tokens.data != nullptr;
  const uint64_t seed = drawing ? draws.seeds[id] : 0;
  const uint64_t offset = draws.offset != nullptr ? *draws.offset : 0;

  const float thread_max = row.thread_max();
  const float max = block_max(thread_max);

  // A row with no finite maximum has no distribution, but still gets a token.
  if (settings.greedy() || !isfinite(max)) {
    const int token = first_argmax(row, max);
    if (threadIdx.x != 0) return;
    workspace.cuts[id] = {max, token, max, settings.temperature < FLT_MIN ? 1 : settings.temperature, 0};
    if (drawing) set_integer(draws.tokens, id, token);
    return;
  }

  const Mass mass(max, settings.temperature);
  const int k = settings.top_k;
  float cutoff = k != 0 ? top_k_floor(thread_max, max, k) : -FLT_MAX;
  Drawn drawn{0, unit_mass};

  Shortlist shortlist(shared);
  const Histogram histogram(shared);
  Candidates<T> candidates(row, reinterpret_cast<Candidate*>(shared) + Histogram::bins());

  const bool small_k = k != 0 && k <= Shortlist::capacity();
  const bool floor_is_tight = small_k && k <= row.chunks();
  bool listed =
      (floor_is_tight || batch.vocab <= Shortlist::capacity()) && shortlist.gather<4>(row, cutoff, mass);
  if (!listed && k != 0) {
    const float floor = cutoff;
    cutoff = top_k_cutoff(candidates, histogram, {floor, max}, k);
    // The cutoff is above the floor, so the shortlist may fit now, which saves the remaining searches.
    const bool searches_remain = drawing || settings.top_p < 1;
    listed = small_k && searches_remain && cutoff > floor && shortlist.gather<1>(row, cutoff, mass);
  }

  if (listed) {
    cutoff = fmaxf(shortlist.cutoff(settings), min_p_cutoff(settings, max));
    if (drawing) drawn = shortlist.draw(cutoff, philox(seed, offset));
  } else {
    const uint64_t* bins =
        workspace.mass_bins != nullptr ? workspace.mass_bins + id * mass_bin_count : nullptr;
    if (settings.top_p < 1) cutoff = top_p_cutoff(candidates, histogram, mass, cutoff, settings.top_p, bins);
    cutoff = fmaxf(cutoff, min_p_cutoff(settings, max));
    if (drawing) drawn = draw(row, histogram, mass, cutoff, philox(seed, offset));
  }

  if (threadIdx.x != 0) return;
  workspace.cuts[id] = {cutoff, -1, max, settings.temperature,
                        logf(static_cast<float>(drawn.total) / unit_mass)};
  if (drawing) set_integer(draws.tokens, id, drawn.token);
}

int block_size(const Batch& batch, const Workspace& workspace) {
  if (workspace.mass_bins != nullptr) return mass_bin_count / bins_per_thread;
  // Half-size blocks have quicker barriers, which is most of a top-k's time, and two share a multiprocessor.
  const int limit = batch.top_k.data != nullptr || batch.rows > 128 ? max_block_size / 2 : max_block_size;
  constexpr int logits_per_thread = 32;
  int threads = warp_size;
  while (threads < limit && threads * logits_per_thread < batch.vocab) threads *= 2;
  return threads;
}

}  // namespace

cudaError_t find_cuts(const Batch& batch, const Draws& draws, const Workspace& workspace,
                      cudaStream_t stream) {
  const int threads = block_size(batch, workspace);
  return with_element_type(batch.element, [&](auto element) {
    const auto kernel = find_cuts_kernel<decltype(element)>;
    const int bytes = threads * shared_bytes_per_thread;
    if (threads == max_block_size) {  // Only a full block needs more than the default 48 KiB.
      const cudaError_t status =
          cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
      if (status != cudaSuccess) return status;
    }
    kernel<<<batch.rows, threads, bytes, stream>>>(batch, draws, workspace);
    return cudaGetLastError();
  });
}

}  // namespace warpsift::kernels::sampler
