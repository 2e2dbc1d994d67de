// A plugin that knows only the header of version 1. With WRONG in the environment, it gives a wrong result.
#include <cstdlib>
#include <cstring>

#include "target.h"

namespace {

__global__ void copy(const float* logits, float* out, int64_t count, bool wrong) {
  for (int64_t i = threadIdx.x; i < count; i += blockDim.x) out[i] = wrong ? -INFINITY : logits[i];
}

const DLTensor& named(const warpsift_call* call, const char* name) {
  const warpsift_argument* argument = call->arguments;
  while (std::strcmp(argument->name, name) != 0) ++argument;
  return argument->tensor;
}

int32_t run(void* /*instance*/, const warpsift_call* call) {
  const DLTensor& logits = named(call, "logits");
  copy<<<1, 64, 0, static_cast<cudaStream_t>(call->stream)>>>(
      static_cast<const float*>(logits.data), static_cast<float*>(named(call, "out").data),
      logits.shape[0] * logits.strides[0], std::getenv("WRONG") != nullptr);
  return WARPSIFT_OK;
}

}  // namespace

const warpsift_target* warpsift_target_v1() {
  static const warpsift_target target{
      [] {
        return R"({"entries": [{"name": "copy", "op": "sampler.filter", "contract": {"arguments": []}}]})";
      },
      [](const char*, char*, size_t) { return std::malloc(1); }, run, std::free};
  return &target;
}
