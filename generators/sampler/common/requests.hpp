// The mapping from the rows of a batch to the slots in which an engine keeps its requests' settings.
//
// Saved cases depend on the slots that follow from a `RequestMap`: they never change.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "generators/choices.hpp"
#include "model/contract.hpp"
#include "model/names.hpp"

namespace warpsift::sampler {

/// Whether a request id of -1 marks a padding row.
BOOST_DEFINE_ENUM_CLASS(PaddingRequests, never, minus_one);

/// A RequestMap expanded for one batch.
struct Slots {
  std::vector<int64_t> of_row;
  /// The first row of each slot's request. An unused slot has none.
  std::vector<std::optional<int64_t>> first_row;
};

/// A mapping that suits a batch of any height. By default row i has slot i.
struct RequestMap {
  std::vector<int64_t> rows_each;  ///< How many adjacent rows each request has. The list repeats.
  int64_t unused = 0;              ///< Slots that no row names. They come first, before `order` applies.
  uint64_t order = 0;  ///< The slots rise with 0 and fall with 1. Any other value seeds a shuffle.
  DType dtype = DType::int32;

  bool is_identity() const { return rows_each.empty() && unused == 0 && order == 0; }
  /// The first row of a row's request.
  int64_t first_row_of(int64_t row) const;
  Slots slots(int64_t rows) const;

  void fields(Field& field);
  bool operator==(const RequestMap&) const = default;
};

/// Whether the contract marks padding rows with a request id of -1.
bool pads_with_request_ids(const Contract& contract);

/// Whether a call gets `request_ids`, given whether its recipe has a count of real rows.
bool passes_request_ids(const RequestMap& map, bool padded, const Contract& contract);

/// Why a mapping is outside the contract, if it is.
std::optional<std::string> outside_request_map(const RequestMap& map, const Contract& contract);

/// Draws a mapping, usually not the identity. Makes no choice under a contract that lacks `request_ids`.
RequestMap draw_request_map(Choices& choices, const Contract& contract, bool shares_requests);

}  // namespace warpsift::sampler
