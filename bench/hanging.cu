// A kernel that copies logits, and hangs on about one case in five: those whose vocabulary is 2 modulo 5.
// With HANG_ON_HOST in the environment the launcher hangs instead, for a machine without a GPU.
#include <unistd.h>

#include <cstdlib>
#include <warpsift/plugin.hpp>

namespace {

__global__ void copy_kernel(const float* logits, float* out, int64_t vocab, bool hangs) {
  const int64_t row = blockIdx.x * vocab;
  for (int64_t i = threadIdx.x; i < vocab; i += blockDim.x) out[row + i] = logits[row + i];
  // It waits for its input to change, which never happens.
  const volatile int* const flag = reinterpret_cast<const volatile int*>(logits);
  for (const int first = *flag; hangs && *flag == first;) continue;
}

void copy(const warpsift::plugin::Call& call) {
  const auto logits = call["logits"];
  const bool hangs = logits.size(1) % 5 == 2;
  if (hangs && std::getenv("HANG_ON_HOST") != nullptr) pause();
  copy_kernel<<<logits.size(0), 256, 0, call.stream()>>>(logits.data<float>(), call["out"].data<float>(),
                                                         logits.size(1), hangs);
}

}  // namespace

WARPSIFT_PLUGIN({"copy", "sampler.filter", "{}", copy})
