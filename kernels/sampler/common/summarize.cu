// Finds the maximum of each chunk and counts its ties.
//
// A warp per chunk, so even one row fills many blocks. Reads the logits once and writes 8 bytes per 256 of
// them.
#include "kernels/sampler/common/row.cuh"

namespace warpsift::kernels::sampler {
namespace {

template <class T>
__global__ void summarize_kernel(Batch batch, Workspace workspace) {
  const int index = WarpPerChunk::chunk();
  if (index >= chunk_count(batch.vocab) || is_padding(batch, blockIdx.x)) return;
  const Row<T> row(batch, workspace, blockIdx.x);
  const Chunk<T> chunk = row.load(index);

  float max = -INFINITY;
  chunk.for_each([&](float logit) { max = fmaxf(max, logit); });
  max = warp_max(max);

  uint32_t ties = 0;
  chunk.for_each([&](float logit) { ties += logit == max; });
  ties = __reduce_add_sync(all_lanes, ties);

  if (lane_id() == 0) row.summary(index) = {max, ties};
}

}  // namespace

cudaError_t summarize(const Batch& batch, const Workspace& workspace, cudaStream_t stream) {
  const WarpPerChunk shape(batch);
  return with_element_type(batch.element, [&](auto element) {
    summarize_kernel<decltype(element)><<<shape.grid, shape.block, 0, stream>>>(batch, workspace);
    return cudaGetLastError();
  });
}

}  // namespace warpsift::kernels::sampler
