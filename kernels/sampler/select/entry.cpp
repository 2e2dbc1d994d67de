#include <warpsift/plugin.hpp>

#include "kernels/sampler/common/arguments.hpp"
#include "kernels/sampler/select/top_k.hpp"

namespace warpsift::kernels {

plugin::Entry sampler_select() {
  const auto run = [](const plugin::Call& call) {
    const plugin::Tensor scores = call["scores"];
    sampler::TopK job;
    job.scores = sampler::matrix_of(scores);
    job.element = sampler::element_of(scores);
    job.rows = static_cast<int>(scores.size(0));
    job.vocab = static_cast<int>(scores.size(1));
    job.k = call["top_k"].scalar<int>();
    job.lengths = sampler::index_array_of(call.find("lengths"));
    job.indices = sampler::index_array_of(call["indices"]);
    job.values = call.find("values").data();
    plugin::require(sampler::top_k(job, call.stream()));
  };
  const std::string contract = R"({
    "arguments": ["lengths", "values"], "omissible": ["lengths", "values"],
    "dtypes": ["float32", "float16", "bfloat16"], "index_dtypes": ["int32", "int64"],
    "layouts": ["row_stride", "offset", "far"],
    "capturable": true, "repeatable": true, "batch_invariant": true,
    "top_k_ties": "lowest_index", "order": "stable", "signed_zeros": "equal", "subnormals": "exact",
    "short_rows": "minus_one", "non_finite": "valid_token", "empty_batch": "allowed",
    "limits": {"top_k": {"max": )" +
                               std::to_string(sampler::max_top_k) + "}}}";
  return {"sampler.select", "sampler.select", contract, run};
}

}  // namespace warpsift::kernels
