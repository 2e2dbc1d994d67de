#include "harness/ops/sampler/common/wording.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

namespace warpsift::sampler {
namespace {

std::string settings_text(const JudgedRow& row) {
  const Settings& settings = row.settings;
  std::vector<std::string> parts;
  if (settings.temperature != 1) parts.push_back(fmt::format("temperature = {}", settings.temperature));
  if (settings.top_k) parts.push_back(fmt::format("top_k = {}", *settings.top_k));
  if (settings.top_p) parts.push_back(fmt::format("top_p = {}", *settings.top_p));
  if (settings.min_p != 0) parts.push_back(fmt::format("min_p = {}", settings.min_p));
  return parts.empty() ? "a row with every filter off" : fmt::format("{}", fmt::join(parts, ", "));
}

/// Such as "token 3 (logit 0.5)".
std::string token_text(const JudgedRow& row, int token) {
  return fmt::format("token {} ({} {})", token, row.weights.rules().probs ? "probability" : "logit",
                     row.weights.values()[token]);
}

std::string count_text(int64_t count) { return fmt::format("{} token{}", count, count == 1 ? "" : "s"); }

/// Such as "{1, 3}". A long set ends in its size.
template <class Member>
std::string set_text(int vocab, Member holds) {
  constexpr std::size_t most_listed = 12;
  std::vector<int> listed;
  first_where(vocab, holds, [&](int token) {
    listed.push_back(token);
    return listed.size() == most_listed;
  });
  const int count = count_where(vocab, holds);
  if (count == std::ssize(listed)) return fmt::format("{{{}}}", fmt::join(listed, ", "));
  return fmt::format("{{{}, ...}} ({} in all)", fmt::join(listed, ", "), count);
}

std::string allowed_count_text(const Survivors& survivors) {
  if (survivors.fewest == survivors.most) return count_text(survivors.most);
  return fmt::format("{} to {} tokens", survivors.fewest, survivors.most);
}

std::string allowed_text(const JudgedRow& row) {
  const Floats values = row.weights.values();
  const Survivors& survivors = row.survivors;
  const auto text_of = [&](TopTokens top_tokens) {
    return set_text(length(values), [&](int i) { return top_tokens.contains(values[i], i); });
  };
  if (survivors.must == survivors.may) return fmt::format("keeps {}", text_of(survivors.must));
  return fmt::format("keeps {} of {}, with all of {}", allowed_count_text(survivors), text_of(survivors.may),
                     text_of(survivors.must));
}

/// The failure of a greedy row that chose wrongly among tied maxima, if `token` is one of them.
std::optional<Failure> greedy_failure(const JudgedRow& row, int token, std::string_view what_happened,
                                      std::string actual) {
  const Floats values = row.weights.values();
  const float top = row.weights.top();
  // Values that the kernel may round into the maximum count as tied with it.
  const double least = row.weights.indistinguishable_from(top, row.weights.rules().top_k_ranks).low;
  const int maxima = count_where(length(values), [&](int i) { return values[i] >= least; });
  const Greedy rule = row.weights.rules().greedy;
  if (!row.filters.greedy() || rule == Greedy::tie_rule || maxima == 1 || values[token] < least)
    return std::nullopt;
  const std::string wanted = row.survivors.must != row.survivors.may
                                 ? fmt::format("one of {} tied maxima", maxima)
                                 : fmt::format("token {}, the first of {} tied maxima",
                                               std::ranges::find(values, top) - values.begin(), maxima);
  return Failure{
      Check::oracle, "greedy",
      fmt::format("row {}: {} must give {}; {}", row.index, settings_text(row), wanted, what_happened),
      allowed_text(row), std::move(actual)};
}

Failure wrong_value(const JudgedRow& row, const Output& output, const Violation& violation) {
  const std::array nouns{"value", "probability", "log-prob"};
  const auto [low, high] = violation.allowed;
  const std::string wanted =
      low == high ? fmt::format("{}", static_cast<float>(low)) : fmt::format("{:.8g} to {:.8g}", low, high);
  const std::string got = fmt::format("{}", output.values[violation.token]);
  return {Check::oracle, "values",
          fmt::format("row {}: {} must give {} a {} of {}; got {}", row.index, settings_text(row),
                      token_text(row, violation.token), nouns[static_cast<std::size_t>(output.form)], wanted,
                      got),
          wanted, got};
}

}  // namespace

Failure wrong_output(const JudgedRow& row, const Output& output, const Violation& violation) {
  if (violation.kind == Violation::Kind::value) return wrong_value(row, output, violation);
  const int vocab = length(output.values);
  const float mark = dropped_mark(output.form, row.weights.rules());
  const auto shown = [&](int i) { return output.values[i] != mark; };
  const std::string kept = set_text(vocab, shown);
  const int count = count_where(vocab, shown);

  const int witness =
      violation.kind == Violation::Kind::count ? first_where(vocab, shown).value_or(0) : violation.token;
  const std::string_view it = output.form == Form::log_probs ? "its log-probs" : "it";
  if (count > 0) {
    if (auto failure = greedy_failure(row, witness, fmt::format("{} kept {}", it, kept), "keeps " + kept))
      return *failure;
  }
  std::string detail;
  if (violation.kind == Violation::Kind::kept)
    detail = fmt::format(", among them {}, which must go", token_text(row, violation.token));
  if (violation.kind == Violation::Kind::dropped)
    detail = fmt::format(", without {}, which must stay", token_text(row, violation.token));
  if (violation.kind == Violation::Kind::out_of_order) {
    detail = fmt::format(", with {} but without {}", token_text(row, violation.other),
                         token_text(row, violation.token));
  }
  // A sum that is less accurate than declared is the likeliest innocent cause in a long row.
  const Summation summation = row.weights.rules().summation;
  if (row.filters.top_p && summation != Summation::serial && vocab > 256) {
    detail += fmt::format(" (top-p is allowed the rounding of summation={})", name_of(summation));
  }
  return {Check::oracle, "survivors",
          fmt::format("row {}: {} must keep {} of {}; {} kept {}{}", row.index, settings_text(row),
                      allowed_count_text(row.survivors), vocab, it, count, detail),
          allowed_text(row), "keeps " + kept};
}

Failure wrong_raw_log_probs(const JudgedRow& row, const Output& output, const Violation& violation) {
  const std::string wanted =
      violation.kind == Violation::Kind::value
          ? fmt::format("{:.8g} to {:.8g}", violation.allowed.low, violation.allowed.high)
          : "above -inf";
  const std::string got = fmt::format("{}", output.values[violation.token]);
  return {Check::oracle, "raw_log_probs",
          fmt::format(
              "row {}: the raw log-prob of {}, before the temperature and the filters, must be {}; got {}",
              row.index, token_text(row, violation.token), wanted, got),
          wanted, got};
}

Failure drew_dropped_token(const JudgedRow& row, int token) {
  std::string actual = fmt::format("draws token {}", token);
  if (auto failure = greedy_failure(row, token, fmt::format("got {}", token), actual)) return *failure;
  return {Check::oracle, "survivors",
          fmt::format("row {}: {} must draw from the largest {}; got {}, which is not among them", row.index,
                      settings_text(row), count_text(row.survivors.most), token_text(row, token)),
          allowed_text(row), std::move(actual)};
}

Failure drew_impossible_token(const JudgedRow& row, int token) {
  return {Check::oracle, "possible_token",
          fmt::format("row {}: drew {}, which has no chance beside a maximum of {}", row.index,
                      token_text(row, token), row.weights.top()),
          "draws a token with some probability", fmt::format("draws token {}", token)};
}

}  // namespace warpsift::sampler
