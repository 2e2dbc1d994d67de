#include "harness/ops/sampler/common/definition.hpp"

namespace warpsift::ops {

Op sampler_sample() { return sampler::make_sampler_op<sampler::Verb::sample>(); }

}  // namespace warpsift::ops
