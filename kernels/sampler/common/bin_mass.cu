// Builds the first histogram of a top-p search over a whole row, which is the search's costliest step.
//
// Several full blocks per row, for batches whose rows are too few to fill the GPU. Reads the logits once, and
// adds each block's bins to the row's in the workspace.
#include "kernels/sampler/common/select.cuh"

namespace warpsift::kernels::sampler {
namespace {

template <class T>
__global__ void __launch_bounds__(max_block_size) bin_mass_kernel(Batch batch, Workspace workspace) {
  extern __shared__ uint4 shared[];
  const int id = blockIdx.x;
  if (is_padding(batch, id)) return;
  const Row<T> row(batch, workspace, id);
  const Settings settings(batch, id);
  const float max = block_max(row.thread_max());
  if (settings.greedy() || !isfinite(max) || settings.top_p >= 1) return;

  const Mass mass(max, settings.temperature);
  const Binning binning(mass.window(), mass_bin_count, Spacing::by_value);
  const Histogram::Share share = bin_weights(Histogram(shared), binning, mass,
                                             [&](auto visit) { for_each_in(row, mass.window(), visit); });

  auto* bins = reinterpret_cast<unsigned long long*>(workspace.mass_bins + id * mass_bin_count);
#pragma unroll
  for (int i = 0; i < bins_per_thread; ++i) {
    if (share.weights[i] != 0) atomicAdd(&bins[threadIdx.x * bins_per_thread + i], share.weights[i]);
  }
}

}  // namespace

cudaError_t bin_mass(const Batch& batch, const Workspace& workspace, cudaStream_t stream) {
  const cudaError_t status =
      cudaMemsetAsync(workspace.mass_bins, 0, sizeof(uint64_t) * batch.rows * mass_bin_count, stream);
  if (status != cudaSuccess) return status;

  constexpr int blocks_wanted = 128;
  constexpr int warps = max_block_size / warp_size;
  const int slices = std::min(blocks_wanted / batch.rows, (chunk_count(batch.vocab) + warps - 1) / warps);
  return with_element_type(batch.element, [&](auto element) {
    bin_mass_kernel<decltype(element)>
        <<<dim3(batch.rows, slices), max_block_size, max_block_size * Histogram::bytes_per_thread, stream>>>(
            batch, workspace);
    return cudaGetLastError();
  });
}

}  // namespace warpsift::kernels::sampler
