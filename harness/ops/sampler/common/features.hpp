// The features of a case, which guide the fuzzer, and its traits, which become part of a finding's id.
#pragma once

#include "harness/ops/sampler/common/wording.hpp"
#include "harness/run/features.hpp"
#include "model/contract.hpp"

namespace warpsift::sampler {

/// Reports the batch's shape and layout to the fuzzer.
void note_batch(const Recipe& recipe, Features& features);

/// Tells the fuzzer where a row's filters cut.
void note_row(const JudgedRow& row, Features& features);

/// What sets a case apart from one dense row of distinct, finite float32 values with no filter.
Traits traits_of(const Recipe& recipe, const Contract& contract);

/// Notes how a batch of this many rows is mapped to requests.
void note_requests(const RequestMap& map, int64_t rows, Features& features);

}  // namespace warpsift::sampler
