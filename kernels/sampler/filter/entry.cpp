#include <warpsift/plugin.hpp>

#include "kernels/sampler/common/arguments.hpp"

namespace warpsift::kernels {

plugin::Entry sampler_filter() {
  const auto run = [](const plugin::Call& call) {
    plugin::require(sampler::filter(sampler::batch_of(call), sampler::matrix_of(call["out"]),
                                    call["workspace"].data(), call.stream()));
  };
  const std::string contract = sampler::contract_with(R"(
    "arguments": ["temperature", "top_k", "top_p", "min_p", "real_rows"],
    "omissible": ["temperature", "top_k", "top_p", "min_p", "real_rows"],
    "non_finite": "tolerated")");
  return {"sampler.filter", "sampler.filter", contract, run, sampler::workspace_bytes_of};
}

}  // namespace warpsift::kernels
