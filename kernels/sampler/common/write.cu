// Applies each row's cutoff, and writes the masked logits or the log-probs.
//
// A warp per chunk. Writes the output once, and reads only the chunks that keep a token.
#include "kernels/sampler/common/row.cuh"

namespace warpsift::kernels::sampler {
namespace {

struct ScaledLogit {
  __device__ float operator()(float logit, const Cut& cut) const {
    return cut.temperature == 1 ? logit : logit / cut.temperature;
  }
};

struct LogProb {
  __device__ float operator()(float logit, const Cut& cut) const {
    // Halved, because the difference of two finite logits can overflow where its quotient does not.
    return fmaf(fmaf(logit, 0.5F, -0.5F * cut.max), 2 / cut.temperature, -cut.log_mass);
  }
};

template <class In, class Out, class KeptValue>
__global__ void write_kernel(Batch batch, Matrix out, Workspace workspace, KeptValue kept_value) {
  const int index = WarpPerChunk::chunk();
  if (index >= chunk_count(batch.vocab) || is_padding(batch, blockIdx.x)) return;
  const Row<In> row(batch, workspace, blockIdx.x);
  const Cut cut = workspace.cuts[blockIdx.x];
  const bool keeps_any = row.summary(index).max >= cut.cutoff;
  const Chunk<In> chunk = keeps_any ? row.load(index) : Chunk<In>{};

#pragma unroll
  for (int pack = 0; pack < packs_per_lane; ++pack) {
    const int first = row.first_token(index, pack);
    float values[pack_size];
#pragma unroll
    for (int i = 0; i < pack_size; ++i) {
      const float logit = chunk.packs[pack][i];
      const bool kept =
          keeps_any && logit >= cut.cutoff && (cut.only_token < 0 || cut.only_token == first + i);
      values[i] = kept ? kept_value(logit, cut) : -INFINITY;
    }
    store_pack(static_cast<Out*>(out.data) + blockIdx.x * out.row_stride, first, batch.vocab, values);
  }
}

}  // namespace

cudaError_t write_masked(const Batch& batch, Matrix out, const Workspace& workspace, cudaStream_t stream) {
  const WarpPerChunk shape(batch);
  return with_element_type(batch.element, [&](auto element) {
    using T = decltype(element);
    write_kernel<T, T><<<shape.grid, shape.block, 0, stream>>>(batch, out, workspace, ScaledLogit{});
    return cudaGetLastError();
  });
}

cudaError_t write_log_probs(const Batch& batch, Matrix out, const Workspace& workspace, cudaStream_t stream) {
  const WarpPerChunk shape(batch);
  return with_element_type(batch.element, [&](auto element) {
    using T = decltype(element);
    write_kernel<T, float><<<shape.grid, shape.block, 0, stream>>>(batch, out, workspace, LogProb{});
    return cudaGetLastError();
  });
}

}  // namespace warpsift::kernels::sampler
