#include "harness/ops/sampler/common/explain.hpp"

#include "harness/ops/sampler/common/ranking_figure.hpp"
#include "harness/run/claims.hpp"

namespace warpsift::sampler {
namespace {

constexpr int64_t most_listed = 8;

Figure figure_of(const JudgedRow& row, std::vector<int> witnesses, std::function<Figure::Cell(int)> actual) {
  const Floats values = row.weights.values();
  const auto expected = [&](int token) -> Figure::Cell {
    if (row.survivors.must.contains(values[token], token)) return {"keep", Mark::strong};
    if (row.survivors.may.contains(values[token], token)) return {"either"};
    return {"drop", Mark::faint};
  };
  return ranking_figure({row.index, values, "token", row.weights.rules().probs ? "probability" : "logit",
                         std::min<int64_t>(row.survivors.most, length(values)), std::move(witnesses),
                         expected, std::move(actual)});
}

Claim claim_of(const JudgedRow& row, std::string_view name, const Output& output,
               const Violation& violation) {
  const float mark = dropped_mark(output.form, row.weights.rules());
  const Elements token{std::string(name), {row.index, violation.token}};
  const auto kept_count = [&](double fewest, double most) {
    Condition kept = Elements{token.tensor, {row.index, 0}, length(output.values)}.count(
        mark, static_cast<int64_t>(fewest), static_cast<int64_t>(most));
    kept.negated = true;
    return kept;
  };
  switch (violation.kind) {
    case Violation::Kind::kept:
      return {token.are(mark)};
    case Violation::Kind::dropped:
      return {token.are_not(mark)};
    case Violation::Kind::count:
      return {kept_count(violation.allowed.low, violation.allowed.high)};
    case Violation::Kind::out_of_order:
      return {token.are_not(mark), {Elements{token.tensor, {row.index, violation.other}}.are_not(mark)}};
    case Violation::Kind::value:
      break;
  }
  // What a kept token gets may depend on how many are kept.
  Claim claim{token.are_within(violation.allowed.low, violation.allowed.high)};
  if (row.survivors.must == row.survivors.may) return claim;
  const int kept = count_where(length(output.values), [&](int i) { return output.values[i] != mark; });
  claim.given = {token.are_not(mark), kept_count(kept, kept)};
  return claim;
}

}  // namespace

Failure explained(Failure failure, const Call& call, const JudgedRow& row, std::string_view name,
                  const Output& output, const Violation& violation) {
  Claim claim = claim_of(row, name, output, violation);
  failure = claiming(std::move(failure), call, std::move(claim.holds), std::move(claim.given));

  std::vector<int> witnesses;
  if (violation.kind != Violation::Kind::count) witnesses.push_back(violation.token);
  if (violation.kind == Violation::Kind::out_of_order) witnesses.push_back(violation.other);
  const float mark = dropped_mark(output.form, row.weights.rules());
  const auto actual = [&](int token) -> Figure::Cell {
    const bool kept = output.values[token] != mark;
    const bool wrong = contains(witnesses, token) ||
                       (kept && !row.survivors.may.contains(row.weights.values()[token], token));
    return {kept ? "kept" : "dropped", wrong ? Mark::wrong : kept ? Mark::strong : Mark::faint};
  };
  return with_figure(std::move(failure), figure_of(row, witnesses, actual));
}

Failure explained(Failure failure, const Call& call, const JudgedRow& row, int token) {
  const Floats values = row.weights.values();
  std::vector<int64_t> allowed;
  for (int i = 0; i < length(values) && std::ssize(allowed) <= most_listed; ++i) {
    if (i != token && row.survivors.may.contains(values[i], i)) allowed.push_back(i);
  }
  const Elements drawn{"tokens", {row.index}};
  failure = claiming(std::move(failure), call,
                     std::ssize(allowed) <= most_listed ? drawn.are_among(allowed) : drawn.are_not(token));
  const auto actual = [&](int other) {
    return other == token ? Figure::Cell{"drawn", Mark::wrong} : Figure::Cell{};
  };
  return with_figure(std::move(failure), figure_of(row, {token}, actual));
}

}  // namespace warpsift::sampler
