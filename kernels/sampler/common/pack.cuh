// Vector loads and stores of float32, float16 and bfloat16.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <type_traits>

#include "kernels/sampler/common/stages.hpp"

namespace warpsift::kernels::sampler {

/// Calls `launch` with a value of the type that `element` names.
template <class Launch>
cudaError_t with_element_type(Element element, Launch launch) {
  if (element == Element::float16) return launch(__half{});
  if (element == Element::bfloat16) return launch(__nv_bfloat16{});
  return launch(float{});
}

__device__ inline bool is_token(int place, int vocab) {
  return static_cast<unsigned>(place) < static_cast<unsigned>(vocab);
}

/// Neighbouring elements, held as raw words so that nothing waits for their load before their first use.
template <class T>
struct alignas(pack_size * sizeof(T)) Pack {
  static constexpr int per_word = sizeof(uint32_t) / sizeof(T);
  using Bits = std::conditional_t<per_word == 1, uint32_t, uint16_t>;

  uint32_t words[pack_size / per_word];

  /// Reads `row[first]` onwards one by one. Places outside the row get NaN, which no comparison accepts.
  __device__ static Pack gather(const T* row, int first, int vocab) {
    const Bits* elements = reinterpret_cast<const Bits*>(row) + first;
    Pack pack{};
#pragma unroll
    for (int i = 0; i < pack_size; ++i) {
      const Bits bits = is_token(first + i, vocab) ? elements[i] : static_cast<Bits>(-1);
      pack.words[i / per_word] |= static_cast<uint32_t>(bits) << (i % per_word * 16);
    }
    return pack;
  }

  __device__ float operator[](int i) const {
    const uint32_t bits = words[i / per_word] >> (i % per_word * 16);
    if constexpr (std::is_same_v<T, __half>) {
      return __half2float(__ushort_as_half(bits));
    } else {
      return __uint_as_float(std::is_same_v<T, float> ? bits : bits << 16);
    }
  }
};

/// Rounds `values` and writes those that fall inside the row to `row[first]` onwards, at any alignment.
template <class T>
__device__ void store_pack(T* row, int first, int vocab, const float (&values)[pack_size]) {
  using Vector = std::conditional_t<sizeof(T) == sizeof(float), uint4, uint2>;
  T rounded[pack_size];
#pragma unroll
  for (int i = 0; i < pack_size; ++i) rounded[i] = static_cast<T>(values[i]);

  if (first >= 0 && first + pack_size <= vocab &&
      reinterpret_cast<uintptr_t>(row + first) % sizeof(Vector) == 0) {
    Vector vector;
    memcpy(&vector, rounded, sizeof(vector));
    __stcs(reinterpret_cast<Vector*>(row + first), vector);
    return;
  }
#pragma unroll
  for (int i = 0; i < pack_size; ++i) {
    if (is_token(first + i, vocab)) row[first + i] = rounded[i];
  }
}

}  // namespace warpsift::kernels::sampler
