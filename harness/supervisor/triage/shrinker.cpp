#include "harness/supervisor/triage/shrinker.hpp"

#include <xxhash.h>

#include "harness/run/cases.hpp"
#include "model/errors.hpp"
#include "model/json.hpp"

namespace warpsift {
namespace {

/// Throws InputError for an invalid case.
uint64_t fingerprint(const Case& value) {
  const std::string text = compact_text(case_json(value));
  return XXH3_64bits(text.data(), text.size());
}

void shrink_steps(Shrinking<Case>& search, const Contract& contract) {
  const std::vector<Step> steps = search.best().steps;
  if (steps == Case{}.steps) return;
  for (const Step& step : steps) {
    const auto launch_alone = [&](Case& value) {
      value.recipe = recipe_at(value, step, contract);
      value.steps = Case{}.steps;
    };
    if (search.attempt(launch_alone)) return;
  }

  search.drop(std::ssize(steps),
              [](Case& value, int64_t first, int64_t count) { erase_run(value.steps, first, count); });
  for (std::size_t i = 0; i < search.best().steps.size(); ++i) {
    search.attempt([&](Case& value) { value.steps[i].data = 0; });
    search.lower(search.best().steps[i].launches, 1,
                 [&](Case& value, int64_t count) { value.steps[i].launches = count; });
    if (const std::optional<int64_t> real = search.best().steps[i].real_rows) {
      search.lower(*real, 0, [&](Case& value, int64_t count) { value.steps[i].real_rows = count; });
    }
  }
}

}  // namespace

CaseShrinker::CaseShrinker(Case start, const Contract& contract, std::function<bool(const Case&)> still_fails)
    : contract_(contract),
      still_fails_(std::move(still_fails)),
      best_(std::move(start)),
      tried_{fingerprint(best_)} {}

bool CaseShrinker::offer(const Case& candidate) {
  try {
    if (!tried_.insert(fingerprint(candidate)).second) return false;
  } catch (const InputError&) {
    return false;
  }
  if (outside(candidate, contract_) || !still_fails_(candidate)) return false;
  best_ = candidate;
  ++improvements_;
  return true;
}

void CaseShrinker::finish() {
  for (int64_t before = -1; before != improvements_;) {
    before = improvements_;
    Shrinking<Case>(best_, [&](const Case& candidate) {
      return !candidate.after.empty() && offer(candidate);
    }).drop(std::ssize(best_.after), [](Case& value, int64_t first, int64_t count) {
      erase_run(value.after, first, count);
    });
    shrink_part([](Case& whole) -> Case& { return whole; });
    for (std::size_t i = 0; i < best_.after.size(); ++i)
      shrink_part([i](Case& whole) -> Case& { return whole.after[i]; });
  }
}

void CaseShrinker::shrink_part(const std::function<Case&(Case&)>& part) {
  Shrinking<Case> search(part(best_), [&](const Case& candidate) {
    Case whole = best_;
    part(whole) = candidate;
    return offer(whole);
  });
  shrink_steps(search, contract_);
  op_of(best_).shrink(search.best().recipe, contract_, [&](const Op::Recipe& recipe) {
    return search.attempt([&](Case& value) { value.recipe = recipe; });
  });
}

}  // namespace warpsift
