#include "harness/schema/judge.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "harness/schema/arguments.hpp"
#include "harness/schema/explain.hpp"
#include "harness/schema/tolerances.hpp"

namespace warpsift::schema {
namespace {

/// Throws unless the reference is deterministic. One that draws random numbers or keeps state would inflate
/// every tolerance, or get a correct kernel blamed.
void require_same_answer(ReferenceRunner& reference, const Results& actual, const Results& expected) {
  const Results again = reference.run(0, &actual).value();
  for (const auto& [index, values] : expected) {
    const auto same = [](double one, double other) {
      return one == other || (std::isnan(one) && std::isnan(other));
    };
    if (!std::ranges::equal(values, again.at(index), same))
      throw Mistake("gave two different values of " + reference.expansion().schema().arguments[index].name +
                    " for one input");
  }
}

std::optional<Failure> wrong_padding(const Operand& operand, const Call& call, const Values& actual) {
  const auto wrong = std::find_if(actual.begin() + operand.real_elements, actual.end(),
                                  [&](double value) { return value != operand.argument.padding; });
  if (wrong == actual.end()) return std::nullopt;
  return explain_padding(operand, call, wrong - actual.begin(), *wrong);
}

/// Makes the `repeat` check compare the real elements that the reference specifies.
void settle(const Operand& operand, const Values& expected, Call& call) {
  std::vector<bool> settled(operand.elements);
  for (std::size_t i = 0; i < expected.size(); ++i)
    settled[i] = !is_unspecified(expected[i]) && !std::isnan(expected[i]);
  call.settle(operand.argument.name,
              [settled = std::move(settled), shape = operand.shape](const Shape& index) -> bool {
                int64_t place = 0;
                for (std::size_t i = 0; i < shape.size(); ++i) place = place * shape[i] + index[i];
                return settled[place];
              });
}

}  // namespace

Verdict judge(const Recipe& recipe, const Contract& contract, ReferenceRunner& reference, Call& call,
              Features& features) {
  if (features.wanted()) note_case(Expansion(*contract.schema, recipe), features);
  reference.prepare(recipe);
  const Expansion& expansion = reference.expansion();
  Results actual;
  for (const Argument* argument : expansion.arguments()) {
    if (argument->is_result()) actual[argument->index] = values_in(call.after(argument->name));
  }
  const bool has_choices = std::ranges::any_of(expansion.arguments(), &Argument::given);
  const Results given_choices = has_choices ? reference.run(0, &actual).value() : Results();
  const Results& expected = has_choices ? given_choices : reference.answer();
  const std::string remark = reference.remark();

  std::vector<ResultComparison> comparisons;
  for (const auto& [index, values] : expected) {
    const Operand operand = expansion.operand(contract.schema->arguments[index]);
    comparisons.emplace_back(operand, values, actual[index]);
    if (contract.repeatable) settle(operand, values, call);
  }
  const bool differs = std::ranges::any_of(comparisons, &ResultComparison::has_suspects);
  if (differs && std::ranges::any_of(comparisons, &ResultComparison::overflows)) return Verdict::too_close();
  find_tolerances(reference, actual, comparisons);
  const auto wrong = std::ranges::find_if(comparisons, &ResultComparison::has_suspects);
  if (!contract.schema->built_in && differs &&
      (reference.should_test_determinism() || wrong != comparisons.end()))
    require_same_answer(reference, actual, expected);
  if (wrong != comparisons.end()) return Verdict::fail(explain(*wrong, call, remark));
  for (const ResultComparison& each : comparisons) {
    const Operand& operand = each.operand();
    if (!operand.argument.padding || contract.rule_text("padding_rows") != "filled") continue;
    if (auto failure = wrong_padding(operand, call, actual[operand.argument.index]))
      return Verdict::fail(std::move(*failure));
  }
  return std::ranges::any_of(comparisons, &ResultComparison::is_undecided) ? Verdict::too_close()
                                                                           : Verdict::pass();
}

}  // namespace warpsift::schema
