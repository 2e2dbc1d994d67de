// Where the bytes of an argument lie in the huge tensor that `Call::spread` gave the target.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "harness/run/call.hpp"

namespace warpsift {

/// Adjacent bytes of an argument's storage.
struct Piece {
  std::size_t near;  ///< Their offset in the call's own storage.
  std::size_t far;   ///< Their offset in the target's.
  std::size_t bytes;
};

/// The pieces of an argument, which hold all its elements. One that is not far is a single piece.
std::vector<Piece> pieces_of(const Call::Argument& argument);

/// Whether two pieces would share a byte if the target's addresses repeated every `period` bytes.
bool collide(std::span<const Piece> pieces, std::size_t period);

/// How many unused rows the target sees before those of an argument.
int64_t rows_before(const Call& call, std::string_view name);

/// A remark on the call's far arguments, to be appended to a failure's summary. Empty if there are none.
std::string far_note(const Call& call);

}  // namespace warpsift
