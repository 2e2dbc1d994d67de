#include <warpsift/plugin.hpp>

#include "kernels/sampler/common/arguments.hpp"

namespace warpsift::kernels {

plugin::Entry sampler_sample() {
  const auto run = [](const plugin::Call& call) {
    const sampler::Draws draws{call["seeds"].data<int64_t>(), call["offset"].data<int64_t>(),
                               sampler::index_array_of(call["tokens"])};
    plugin::require(sampler::sample(sampler::batch_of(call), draws,
                                    sampler::matrix_of(call.find("log_probs")), call["workspace"].data(),
                                    call.stream()));
  };
  const std::string contract = sampler::contract_with(R"(
    "arguments": ["temperature", "top_k", "top_p", "min_p", "real_rows", "indices", "log_probs", "seeds", "offset"],
    "omissible": ["temperature", "top_k", "top_p", "min_p", "real_rows", "indices", "log_probs"],
    "non_finite": "valid_token")");
  return {"sampler.sample", "sampler.sample", contract, run, sampler::workspace_bytes_of};
}

}  // namespace warpsift::kernels
