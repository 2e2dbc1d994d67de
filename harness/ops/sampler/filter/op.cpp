#include "harness/ops/sampler/common/definition.hpp"

namespace warpsift::ops {

Op sampler_filter() { return sampler::make_sampler_op<sampler::Verb::filter>(); }

}  // namespace warpsift::ops
