#include <warpsift/plugin.hpp>

#include "kernels/sampler/common/arguments.hpp"
#include "kernels/sampler/verify/chain.hpp"

namespace warpsift::kernels {
namespace {

sampler::Distributions distributions_of(plugin::Tensor probs) {
  return probs ? sampler::Distributions{probs.data(), probs.stride(0), probs.stride(1)}
               : sampler::Distributions{};
}

void run(const plugin::Call& call) {
  const plugin::Tensor target = call["target_probs"];
  sampler::Chains chains;
  chains.element = sampler::element_of(target);
  chains.rows = static_cast<int>(target.size(0));
  chains.drafts = static_cast<int>(target.size(1) - 1);
  chains.vocab = static_cast<int>(target.size(2));
  chains.target = distributions_of(target);
  chains.draft = distributions_of(call.find("draft_probs"));
  chains.draft_tokens = sampler::index_array_of(call["draft_tokens"]);
  chains.greedy = call.find("greedy").data<int32_t>();
  chains.accept_uniforms = call.find("accept_uniforms").data<float>();
  chains.draw_uniforms = call.find("draw_uniforms").data<float>();
  chains.seed = call["seed"].data<int64_t>();
  chains.offset = call["offset"].data<int64_t>();
  chains.tokens = sampler::index_array_of(call["tokens"]);
  chains.accepted = sampler::index_array_of(call["accepted"]);
  plugin::require(sampler::verify(chains, call.stream()));
}

}  // namespace

plugin::Entry sampler_verify() {
  return {"sampler.verify", "sampler.verify", R"({
    "arguments": ["draft_probs", "greedy", "accept_uniforms", "draw_uniforms", "seed", "offset", "accepted"],
    "omissible": ["draft_probs", "greedy", "accept_uniforms", "draw_uniforms"],
    "dtypes": ["float32", "float16", "bfloat16"], "index_dtypes": ["int32", "int64"],
    "layouts": ["row_stride", "offset"], "capturable": true, "repeatable": true,
    "accept_edge": "exceed", "draw_edge": "exceed", "empty_residual": "target", "greedy": "first_argmax",
    "early_stop": "bonus", "non_finite": "valid_token", "empty_batch": "allowed", "summation": "tree"})",
          run};
}

}  // namespace warpsift::kernels
