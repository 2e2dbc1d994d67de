#include "generators/sampler/common/requests.hpp"

#include <algorithm>
#include <numeric>

#include "generators/noise.hpp"
#include "generators/sampler/common/rows.hpp"

namespace warpsift::sampler {

int64_t RequestMap::first_row_of(int64_t row) const {
  if (rows_each.empty()) return row;
  int64_t place = row % std::accumulate(rows_each.begin(), rows_each.end(), int64_t{0});
  for (auto count = rows_each.begin(); place >= *count; ++count) place -= *count;
  return row - place;
}

Slots RequestMap::slots(int64_t rows) const {
  Slots spelled{std::vector<int64_t>(rows), std::vector<std::optional<int64_t>>(unused)};
  std::vector<std::optional<int64_t>>& owners = spelled.first_row;
  for (int64_t row = 0; row < rows; ++row) {
    if (first_row_of(row) == row) owners.emplace_back(row);
  }
  if (order == 1) std::ranges::reverse(owners);
  for (std::size_t count = owners.size(); order > 1 && count > 1; --count)
    std::swap(owners[count - 1], owners[noise64(order, count) % count]);

  for (int64_t slot = 0; slot < std::ssize(owners); ++slot) {
    if (const auto row = owners[slot]) spelled.of_row[*row] = slot;
  }
  for (int64_t row = 0; row < rows; ++row) spelled.of_row[row] = spelled.of_row[first_row_of(row)];
  return spelled;
}

void RequestMap::fields(Field& field) {
  constexpr int64_t most_counts = 64;
  field.optional("rows_each", rows_each);
  field.optional("unused", unused, 0);
  field.optional("order", order, 0);
  bind_index_dtype(field, "dtype", dtype);
  field.check(std::ssize(rows_each) <= most_counts, "rows_each", "must be at most 64 counts");
  for (const int64_t count : rows_each) field.check_range("rows_each[]", count, 1, most_rows);
  field.check_range("unused", unused, 0, most_rows);
}

bool pads_with_request_ids(const Contract& contract) {
  return contract.rule<PaddingRequests>("padding_requests") == PaddingRequests::minus_one &&
         contract.takes("request_ids");
}

bool passes_request_ids(const RequestMap& map, bool padded, const Contract& contract) {
  return contract.passes("request_ids", map != RequestMap{} || (padded && pads_with_request_ids(contract)));
}

std::optional<std::string> outside_request_map(const RequestMap& map, const Contract& contract) {
  if (map != RequestMap{} && !contract.takes("request_ids")) return "it takes no request_ids";
  if (map.dtype == DType::int64 && !contains(contract.index_dtypes, map.dtype))
    return "it takes no int64 request_ids";
  return std::nullopt;
}

RequestMap draw_request_map(Choices& choices, const Contract& contract, bool shares_requests) {
  RequestMap map;
  if (!contract.takes("request_ids") || choices.below(4) == 0) return map;

  const int kind = choices.weighted({1, 2, 3});
  map.order = kind < 2 ? kind : 2 + choices.seed();
  if (choices.one_in(2)) map.unused = choices.spread(1, choices.one_in(8) ? 300 : 8);
  if (shares_requests && choices.one_in(3)) {
    map.rows_each.resize(choices.between(1, 3));
    for (int64_t& count : map.rows_each) count = choices.pick({2, 1, 3, 5});
  }
  map.dtype = draw_integer_dtype(choices, contract);
  return map;
}

}  // namespace warpsift::sampler
