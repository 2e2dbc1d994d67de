// The arguments that all of FlashInfer's samplers share.
#pragma once

#include "common.cuh"
// This must follow common.cuh, which limits the kernels that it instantiates.
#include <flashinfer/sampling.cuh>

/// The seeds, offset and stream of a call.
struct RandomStream {
  explicit RandomStream(const Call& call)
      : seed_stride(call.find("seeds") ? 1 : 0),
        seed(call[seed_stride != 0 ? "seeds" : "seed"]),
        offset(call["offset"]),
        stream(call.stream()) {}

  /// Calls a sampler with `leading`, then the random arguments. From 0.7 on it also takes two strides.
  template <class Sampler, class... Leading>
  void launch(Sampler sampler, const Options& options, Leading... leading) const {
    const auto with = [&](auto... shared) {
      if constexpr (std::is_invocable_v<Sampler, Leading..., decltype(shared)...>) {
        require(sampler(leading..., shared...));
      } else {
        require(sampler(leading..., shared..., seed_stride, 0));
      }
    };
    with(options.deterministic, seed.array, seed.value, offset.array, offset.value, stream);
  }

  uint32_t seed_stride;
  Setting<uint64_t> seed;
  Setting<uint64_t> offset;
  cudaStream_t stream;
};

/// The outputs, rows and random stream of a sampler.sample call.
struct Draws {
  Draws(const Call& call, const char* input_name)
      : input(call[input_name].data<float>()),
        tokens(call["tokens"].data<int>()),
        valid(call["workspace"].data<bool>()),
        indices(call.find("indices").data<int>()),
        count(call["tokens"].size(0)),
        vocab(call[input_name].size(1)),
        random(call) {}

  template <class Sampler, class... Leading>
  void launch(Sampler sampler, const Options& options, Leading... leading) const {
    random.launch(sampler, options, leading..., vocab);
  }

  /// Room for the validity flags.
  static size_t workspace(const Call& call) { return call["tokens"].size(0); }

  float* input;
  int* tokens;
  bool* valid;
  int* indices;
  uint32_t count;
  uint32_t vocab;
  RandomStream random;
};
