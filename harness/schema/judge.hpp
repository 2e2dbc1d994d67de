// The one judge of every op that a schema defines.
#pragma once

#include "harness/run/call.hpp"
#include "harness/run/coverage_goal.hpp"
#include "harness/run/features.hpp"
#include "harness/run/launcher.hpp"
#include "harness/schema/reference_runner.hpp"

namespace warpsift::schema {

/// Compares the results of a call with the reference, and tells the call which elements a repeatable target
/// must reproduce.
Verdict judge(const Recipe& recipe, const Contract& contract, ReferenceRunner& reference, Call& call,
              Features& features);

/// The `batch` check, if the recipe asks for it.
Verdict check_batch(const Recipe& recipe, const Contract& contract, Launcher& launcher, Features& features);
/// Whether no result has a row for each row of the batch, so that there is nothing for that check to compare.
bool lacks_batch_results(const Contract& contract);

/// Reports a case's sizes, layouts and patterns to the fuzzer.
void note_case(const Expansion& expansion, Features& features);
CoverageGoals coverage_goals(const Contract& contract);

}  // namespace warpsift::schema
