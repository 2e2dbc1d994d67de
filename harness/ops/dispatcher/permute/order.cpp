#include "harness/ops/dispatcher/permute/order.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <string_view>
#include <utility>

#include "generators/dispatcher/common/patterns.hpp"
#include "harness/ops/dispatcher/common/definition.hpp"
#include "harness/run/claims.hpp"

namespace warpsift::dispatcher {
namespace {

/// The bytes of `count` adjacent elements.
std::string_view bytes_at(const Tensor& tensor, Tensor::Index first, int64_t count) {
  return {tensor.data<const char>(first), static_cast<std::size_t>(count * size_of(tensor.dtype()))};
}

std::string element_text(const Tensor& tensor, Tensor::Index index) {
  const std::string_view bytes = bytes_at(tensor, index, 1);
  if (bytes.find_first_not_of(std::to_integer<char>(poison)) == std::string_view::npos) return "unwritten";
  return fmt::format("{}", static_cast<float>(tensor.number(index)));
}

/// "[1, 4, 6]", cut short if it is long. `text` gives each item.
template <class Text>
std::string list_text(int64_t count, Text text) {
  constexpr int64_t most = 12;
  std::string list;
  for (int64_t i = 0; i < std::min(count, most); ++i) list += (i == 0 ? "" : ", ") + text(i);
  return count > most ? fmt::format("[{} and {} more]", list, count - most) : "[" + list + "]";
}

}  // namespace

OrderJudge::OrderJudge(const Batch& batch, const Contract& contract, const Call& call, const Buckets& buckets)
    : batch_(batch),
      contract_(contract),
      call_(call),
      buckets_(buckets),
      format_(contract),
      pair_in_row_(buckets.offsets.back(), no_pair),
      placed_(batch.pairs()) {}

std::optional<Failure> OrderJudge::judge() {
  const auto for_each_bucket = [&](auto check) {
    std::optional<Failure> failure;
    for (int64_t bucket = 0; bucket < batch_.local_experts && !failure; ++bucket) {
      if (!buckets_.pairs[bucket].empty()) failure = (this->*check)(bucket);
    }
    return failure;
  };
  const bool has_map = call_.has("sources") || call_.has("positions");
  const bool has_data = call_.has("permuted_hidden") || call_.has("permuted_weights");
  const bool ordered = contract_.rule<BucketOrder>("bucket_order") == BucketOrder::token;

  std::optional<Failure> failure;
  if (call_.has("sources")) failure = for_each_bucket(&OrderJudge::read_sources);
  if (!failure && call_.has("positions")) failure = read_positions();
  if (!failure && has_data && has_map) failure = for_each_bucket(&OrderJudge::compare_data);
  if (!failure && has_data && !has_map) failure = for_each_bucket(&OrderJudge::match_data);
  if (!failure && ordered && (has_map || has_data)) failure = for_each_bucket(&OrderJudge::compare_order);
  return failure;
}

bool OrderJudge::is_filler(int64_t value, int64_t bound) const {
  if (format_.filler == Filler::none) return true;
  return format_.filler == Filler::minus_one ? value == -1
                                             : value >= bound && index_text(value) != "unwritten";
}

std::string OrderJudge::filler_text(int64_t bound) const {
  return format_.filler == Filler::minus_one ? "-1" : fmt::format("{} or more", bound);
}

Condition OrderJudge::holds_filler(const Elements& elements, int64_t bound) const {
  if (format_.filler == Filler::minus_one) return elements.are(-1);
  constexpr int32_t poisoned = std::to_integer<int32_t>(poison) * 0x01010101;
  Condition filled = elements.are_within(bound, poisoned - 1);
  filled.values.push_back({poisoned + 1, INT32_MAX});
  return filled;
}

Elements OrderJudge::position_of(int64_t pair, int64_t bucket) const {
  return {"positions",
          {pair / batch_.top_k, format_.positions_by == PositionsBy::slot ? pair % batch_.top_k : bucket}};
}

Condition OrderJudge::maps(int64_t pair, int64_t bucket, int64_t row) const {
  const int64_t source = pair / format_.pairs_per_source(batch_);
  const bool by_source =
      call_.has("sources") && (!call_.has("positions") || pairs_named(bucket, source).size() == 1);
  return by_source ? Elements{"sources", {row}}.are(source) : position_of(pair, bucket).are(row);
}

Failure OrderJudge::claiming_a_pair(Failure failure, std::span<const int64_t> pairs, int64_t row) const {
  constexpr std::size_t most_listed = 64;
  if (pairs.size() > most_listed) return failure;
  const auto attempt = [&](const Elements& moved, const auto& source_of) {
    Condition among = equal_bits(call_, moved, source_of(pairs[0]));
    for (const int64_t pair : pairs.subspan(1))
      among.values.push_back(equal_bits(call_, moved, source_of(pair)).values[0]);
    if (!detail_of(failure).claim) failure = claiming(std::move(failure), call_, std::move(among));
  };
  if (call_.has("permuted_weights")) {
    attempt({"permuted_weights", {row}}, [&](int64_t pair) {
      return call_.before("weights").address({pair / batch_.top_k, pair % batch_.top_k});
    });
  }
  for (int64_t i = 0; call_.has("permuted_hidden") && i < batch_.hidden && !detail_of(failure).claim; ++i)
    attempt({"permuted_hidden", {row, i}}, [&](int64_t pair) {
      return call_.before("hidden").address({pair / batch_.top_k, i});
    });
  return failure;
}

std::string OrderJudge::describe_bucket(int64_t bucket) const {
  const int64_t first = buckets_.offsets[bucket];
  const int64_t last = end_of(bucket) - 1;
  return fmt::format(
      "expert {}'s bucket ({})", global_expert(batch_, bucket),
      first == last ? fmt::format("row {}", first) : fmt::format("rows {} to {}", first, last));
}

std::span<const int64_t> OrderJudge::pairs_named(int64_t bucket, int64_t source) const {
  const int64_t unit = format_.pairs_per_source(batch_);
  return std::ranges::equal_range(buckets_.pairs[bucket], source, {},
                                  [&](int64_t pair) { return pair / unit; });
}

int64_t OrderJudge::unplaced_pair(std::span<const int64_t> pairs, int64_t row) const {
  const bool by_weight = pairs.size() > 1 && call_.has("permuted_weights");
  int64_t found = no_pair;
  for (const int64_t pair : pairs) {
    if (placed_[pair]) continue;
    if (!by_weight || bytes_at(call_.after("permuted_weights"), {row}, 1) ==
                          bytes_at(call_.before("weights"), {pair / batch_.top_k, pair % batch_.top_k}, 1))
      return pair;
    if (found == no_pair) found = pair;
  }
  return found;
}

Failure OrderJudge::wrong_source(int64_t bucket, int64_t row) const {
  const std::vector<int64_t>& pairs = buckets_.pairs[bucket];
  const int64_t unit = format_.pairs_per_source(batch_);
  const int64_t first = buckets_.offsets[bucket];
  const std::span held(call_.after("sources").data<int32_t>({first}), pairs.size());
  const int64_t source = held[row - first];
  const auto wanted = [&](int64_t value) { return std::ssize(pairs_named(bucket, value)); };

  // As one row is wrong, some value is held less often than the bucket needs it.
  const int64_t lacking = *std::ranges::find_if(pairs, [&](int64_t pair) {
    return !placed_[pair] && std::ranges::count(held, pair / unit) < wanted(pair / unit);
  }) / unit;
  const std::string expected =
      list_text(std::ssize(pairs), [&](int64_t i) { return std::to_string(pairs[i] / unit); });
  return claiming(
      {Check::oracle, "buckets",
       fmt::format("{} must hold the {}s {}; sources[{}] is {}{}", describe_bucket(bucket),
                   name_of(format_.source_unit), expected, row, index_text(source),
                   wanted(source) > 0 ? " again" : ""),
       expected + ", in any order",
       list_text(std::ssize(pairs), [&](int64_t i) { return index_text(held[i]); })},
      call_,
      Elements{"sources", {first}, std::ssize(pairs)}.count(lacking, wanted(lacking), std::ssize(pairs)));
}

std::optional<Failure> OrderJudge::read_sources(int64_t bucket) {
  const Tensor sources = call_.after("sources");
  for (int64_t row = buckets_.offsets[bucket]; row < end_of(bucket); ++row) {
    const int64_t pair = unplaced_pair(pairs_named(bucket, sources.integer({row})), row);
    if (pair == no_pair) return wrong_source(bucket, row);
    placed_[pair] = true;
    pair_in_row_[row] = pair;
  }

  const int64_t unit = format_.pairs_per_source(batch_);
  const int64_t bound = batch_.pairs() / unit;
  for (int64_t row = end_of(bucket); row < buckets_.offsets[bucket + 1]; ++row) {
    if (is_filler(sources.integer({row}), bound)) continue;
    const std::string actual = index_text(sources.integer({row}));
    return claiming({Check::oracle, "buckets",
                     fmt::format("row {} only aligns {}, so sources[{}] must be {}; it is {}", row,
                                 describe_bucket(bucket), row, filler_text(bound), actual),
                     filler_text(bound), actual},
                    call_, holds_filler({"sources", {row}}, bound));
  }
  return std::nullopt;
}

std::optional<Failure> OrderJudge::read_positions() {
  const Tensor positions = call_.after("positions");
  const int64_t columns = format_.position_columns(batch_);
  const auto wrong = [&](int64_t token, int64_t column, std::string_view why, const std::string& expected) {
    const std::string actual = index_text(positions.integer({token, column}));
    return Failure{
        Check::oracle, "positions",
        fmt::format("positions[{}, {}] must be {}, {}; it is {}", token, column, expected, why, actual),
        expected, actual};
  };

  const bool order_is_known = call_.has("sources");
  const int64_t unit = format_.pairs_per_source(batch_);
  std::vector<bool> routed(batch_.tokens * columns);
  std::vector<bool> taken(pair_in_row_.size());
  for (int64_t bucket = 0; bucket < batch_.local_experts; ++bucket) {
    for (const int64_t pair : buckets_.pairs[bucket]) {
      const Elements position = position_of(pair, bucket);
      const int64_t token = position.index[0];
      const int64_t column = position.index[1];
      const int64_t row = positions.integer({token, column});
      const bool inside = row >= buckets_.offsets[bucket] && row < end_of(bucket);
      if (order_is_known && (!inside || pair_in_row_[row] / unit != pair / unit)) {
        std::vector<int64_t> rows;
        std::vector<Condition> given;
        for (int64_t each = buckets_.offsets[bucket]; each < end_of(bucket); ++each) {
          if (pair_in_row_[each] / unit != pair / unit) continue;
          rows.push_back(each);
          const int64_t source = pair / unit;
          given.push_back(Elements{"sources", {each}}.are(source));
        }
        return claiming(wrong(token, column, "the row that sources gives the pair",
                              fmt::to_string(fmt::join(rows, " or "))),
                        call_, position.are_among(rows), given);
      }
      if (!inside || taken[row]) {
        const Failure failure =
            wrong(token, column, "and no other pair's", "a row of " + describe_bucket(bucket));
        if (inside)
          return claiming(failure, call_, position.are_not(row), {maps(pair_in_row_[row], bucket, row)});
        return claiming(failure, call_, position.are_within(buckets_.offsets[bucket], end_of(bucket) - 1));
      }
      taken[row] = true;
      pair_in_row_[row] = pair;
      routed[token * columns + column] = true;
    }
  }

  const int64_t used = buckets_.offsets.back();
  for (int64_t token = 0; token < batch_.tokens; ++token) {
    for (int64_t column = 0; column < columns; ++column) {
      if (routed[token * columns + column] || is_filler(positions.integer({token, column}), used)) continue;
      const bool padding = token >= batch_.real_row_count();
      return claiming(
          wrong(token, column, padding ? "as the row is padding" : "as it stands for no routed pair",
                filler_text(used)),
          call_, holds_filler({"positions", {token, column}}, used));
    }
  }
  return std::nullopt;
}

std::optional<Failure> OrderJudge::match_data(int64_t bucket) {
  using Data = std::pair<std::string_view, std::string_view>;
  const bool rows = call_.has("permuted_hidden");
  const bool weights = call_.has("permuted_weights");
  const Tensor moved = call_.after(rows ? "permuted_hidden" : "permuted_weights");

  // Among pairs with equal data the lowest is matched first, so token order is seen wherever it is possible.
  std::multimap<Data, int64_t> waiting;
  for (const int64_t pair : buckets_.pairs[bucket]) {
    const int64_t token = pair / batch_.top_k;
    waiting.emplace(Data{weights ? bytes_at(call_.before("weights"), {token, pair % batch_.top_k}, 1) : "",
                         rows ? bytes_at(call_.before("hidden"), {token}, batch_.hidden) : ""},
                    pair);
  }
  for (int64_t row = buckets_.offsets[bucket]; row < end_of(bucket); ++row) {
    const Data data{weights ? bytes_at(call_.after("permuted_weights"), {row}, 1) : "",
                    rows ? bytes_at(moved, {row}, batch_.hidden) : ""};
    const auto found = waiting.lower_bound(data);
    if (found == waiting.end() || found->first != data) {
      const std::vector<int64_t>& pairs = buckets_.pairs[bucket];
      const auto tokens =
          list_text(std::ssize(pairs), [&](int64_t i) { return std::to_string(pairs[i] / batch_.top_k); });
      const char* const what = rows && weights ? "rows and weights" : rows ? "rows" : "weights";
      return claiming_a_pair(
          {Check::oracle, rows ? "rows" : "weights",
           fmt::format("{} must hold the {} of the tokens {}, once each; row {} is none of those left",
                       describe_bucket(bucket), what, tokens, row),
           fmt::format("the {} of the tokens {}", what, tokens),
           rows ? list_text(batch_.hidden,
                            [&](int64_t i) {
                              return element_text(moved, {row, i});
                            })
                : element_text(moved, {row})},
          pairs, row);
    }
    pair_in_row_[row] = found->second;
    waiting.erase(found);
  }
  return std::nullopt;
}

std::optional<Failure> OrderJudge::compare_data(int64_t bucket) const {
  for (const bool rows : {true, false}) {
    const char* const input = rows ? "hidden" : "weights";
    const char* const output = rows ? "permuted_hidden" : "permuted_weights";
    if (!call_.has(output)) continue;
    const Tensor from = call_.before(input);
    const Tensor to = call_.after(output);
    const int64_t width = rows ? batch_.hidden : 1;

    for (int64_t row = buckets_.offsets[bucket]; row < end_of(bucket); ++row) {
      const int64_t token = pair_in_row_[row] / batch_.top_k;
      const int64_t first = rows ? 0 : pair_in_row_[row] % batch_.top_k;
      const std::string_view wanted = bytes_at(from, {token, first}, width);
      const std::string_view got = bytes_at(to, {row}, width);
      if (wanted == got) continue;

      const int64_t i = (std::ranges::mismatch(wanted, got).in1 - wanted.begin()) / size_of(from.dtype());
      const std::string expected = element_text(from, {token, first + i});
      const std::string actual = rows ? element_text(to, {row, i}) : element_text(to, {row});
      const std::string place = rows ? fmt::format("{}, {}", row, i) : std::to_string(row);
      const Elements moved{output, rows ? Shape{row, i} : Shape{row}};
      const Failure failure{Check::oracle, rows ? "rows" : "weights",
                            fmt::format("row {} is token {}'s, so {}[{}] must be {}[{}, {}] = {}; it is {}",
                                        row, token, output, place, input, token, first + i, expected, actual),
                            expected, actual};
      // Without `positions`, the weights of a token's repeated expert may be in any of its rows.
      const int64_t source = pair_in_row_[row] / format_.pairs_per_source(batch_);
      if (!rows && !call_.has("positions") && pairs_named(bucket, source).size() > 1) {
        return claiming_otherwise(failure, call_,
                                  {output, {buckets_.offsets[bucket]}, std::ssize(buckets_.pairs[bucket])});
      }
      return claiming(failure, call_, equal_bits(call_, moved, from.address({token, first + i})),
                      {maps(pair_in_row_[row], bucket, row)});
    }
  }
  return std::nullopt;
}

std::optional<Failure> OrderJudge::compare_order(int64_t bucket) const {
  const std::vector<int64_t>& pairs = buckets_.pairs[bucket];
  const auto held = std::span(pair_in_row_).subspan(buckets_.offsets[bucket], pairs.size());
  const auto token_of = [&](int64_t pair) { return pair / batch_.top_k; };
  const auto [wanted, got] = std::ranges::mismatch(pairs, held, {}, token_of, token_of);
  if (wanted == pairs.end()) return std::nullopt;
  const auto tokens_of = [&](std::span<const int64_t> list) {
    return list_text(std::ssize(list), [&](int64_t i) { return std::to_string(list[i] / batch_.top_k); });
  };
  const Failure failure{Check::oracle, "bucket_order",
                        fmt::format("{} must be in token order; token {} comes before token {}",
                                    describe_bucket(bucket), *got / batch_.top_k, *wanted / batch_.top_k),
                        tokens_of(pairs), tokens_of(held)};
  const int64_t row = buckets_.offsets[bucket] + (wanted - pairs.begin());
  const std::span<const int64_t> of_token = std::ranges::equal_range(pairs, token_of(*wanted), {}, token_of);
  if (!call_.has("sources") && !call_.has("positions")) return claiming_a_pair(failure, of_token, row);
  if (of_token.size() == 1) return claiming(failure, call_, maps(*wanted, bucket, row));
  // Several of the token's pairs would be right here, and the one that is here is not.
  Condition elsewhere = maps(*got, bucket, row);
  elsewhere.negated = true;
  return claiming(failure, call_, elsewhere);
}

}  // namespace warpsift::dispatcher
