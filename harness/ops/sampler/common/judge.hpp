#pragma once

#include "generators/sampler/common/recipe.hpp"
#include "harness/run/call.hpp"
#include "harness/run/features.hpp"
#include "model/verdict.hpp"
#include "reference/sampler/common/rules.hpp"

namespace warpsift::sampler {

/// A row's settings as a kernel with these filter arguments gets them.
Filters filters_of(const Settings& settings, int64_t vocab, bool has_top_k, bool has_top_p);

/// Compares what the call left with what the reference allows.
Verdict judge(const Recipe& recipe, const Contract& contract, const Call& call, Features& features);

}  // namespace warpsift::sampler
