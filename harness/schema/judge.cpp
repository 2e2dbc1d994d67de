#include "harness/schema/judge.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "harness/schema/arguments.hpp"
#include "harness/schema/comparison.hpp"
#include "harness/schema/explain.hpp"

namespace warpsift::schema {
namespace {

/// An element is wrong once this many runs with errors have not moved the reference far enough.
constexpr int64_t noisy_runs = 32;

bool has_suspects(const ResultComparison& each) { return !each.suspects().empty(); }

/// Runs the reference with errors for as long as that may clear a suspect.
void find_tolerances(Oracle& oracle, const Results& actual, std::vector<ResultComparison>& comparisons) {
  const auto may_clear = [](const ResultComparison& each) { return has_suspects(each) && !each.site().argument.exact; };
  for (int64_t run = 1; run <= noisy_runs && std::ranges::any_of(comparisons, may_clear); ++run) {
    const std::optional<Results> noisy = oracle.run(run, &actual);
    for (ResultComparison& each : comparisons) each.widen(noisy ? &noisy->at(each.site().argument.index) : nullptr);
  }
  for (ResultComparison& each : comparisons) each.excuse_ill_conditioned();
}

/// A kernel must not be blamed for a reference that draws random numbers or keeps state.
void require_same_answer(Oracle& oracle, const Results& actual, const Results& expected) {
  const Results again = oracle.run(0, &actual).value();
  for (const auto& [index, values] : expected) {
    const auto same = [](double one, double other) { return one == other || (std::isnan(one) && std::isnan(other)); };
    if (!std::ranges::equal(values, again.at(index), same))
      throw Mistake("gave two different values of " + oracle.expansion().schema().arguments[index].name + " for one input");
  }
}

std::optional<Failure> wrong_padding(const Site& site, const Call& call, const Values& actual) {
  const auto wrong = std::find_if(actual.begin() + site.real_elements, actual.end(),
                                  [&](double value) { return value != site.argument.padding; });
  if (wrong == actual.end()) return std::nullopt;
  return explain_padding(site, call, wrong - actual.begin(), *wrong);
}

/// Has the `repeat` check compare the real elements that the reference does not leave open.
void settle(const Site& site, const Values& expected, Call& call) {
  std::vector<bool> settled(site.elements);
  for (std::size_t i = 0; i < expected.size(); ++i) settled[i] = !is_unspecified(expected[i]) && !std::isnan(expected[i]);
  call.settle(site.argument.name, [settled = std::move(settled), shape = site.shape](const Shape& index) -> bool {
    int64_t place = 0;
    for (std::size_t i = 0; i < shape.size(); ++i) place = place * shape[i] + index[i];
    return settled[place];
  });
}

}  // namespace

Verdict judge(const Recipe& recipe, const Contract& contract, Oracle& oracle, Call& call, Features& features) {
  if (features.wanted()) note_case(Expansion(*contract.schema, recipe), features);
  oracle.prepare(recipe);
  const Expansion& expansion = oracle.expansion();
  Results actual;
  for (const Argument* argument : expansion.arguments()) {
    if (argument->is_result()) actual[argument->index] = values_in(call.after(argument->name));
  }
  const bool has_choices = std::ranges::any_of(expansion.arguments(), &Argument::given);
  const Results given_choices = has_choices ? oracle.run(0, &actual).value() : Results();
  const Results& expected = has_choices ? given_choices : oracle.answer();
  const std::string remark = oracle.remark();

  std::vector<ResultComparison> comparisons;
  for (const auto& [index, values] : expected) {
    const Site site = expansion.site(contract.schema->arguments[index]);
    comparisons.emplace_back(site, values, actual[index]);
    if (contract.repeatable) settle(site, values, call);
  }
  const bool differs = std::ranges::any_of(comparisons, has_suspects);
  if (differs && std::ranges::any_of(comparisons, &ResultComparison::overflows)) return Verdict::too_close();
  find_tolerances(oracle, actual, comparisons);
  if (const auto wrong = std::ranges::find_if(comparisons, has_suspects); wrong != comparisons.end()) {
    if (!contract.schema->built_in) require_same_answer(oracle, actual, expected);
    return Verdict::fail(explain(*wrong, call, remark));
  }
  for (const ResultComparison& each : comparisons) {
    const Site& site = each.site();
    if (!site.argument.padding || contract.rule_text("padding_rows") != "filled") continue;
    if (auto failure = wrong_padding(site, call, actual[site.argument.index])) return Verdict::fail(std::move(*failure));
  }
  return std::ranges::any_of(comparisons, &ResultComparison::is_undecided) ? Verdict::too_close() : Verdict::pass();
}

}  // namespace warpsift::schema
