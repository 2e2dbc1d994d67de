#include "harness/run/pieces.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace warpsift {
namespace {

int64_t rows_before(const Call::Argument& argument) {
  return argument.far ? argument.far->shape[0] - argument.layout.shape[0] : 0;
}

}  // namespace

std::vector<Piece> pieces_of(const Call::Argument& argument) {
  if (!argument.far) return {{0, 0, argument.bytes}};
  const Layout& near = argument.layout;
  const Layout& far = *argument.far;
  const auto bytes = [&](int64_t elements) {
    return static_cast<std::size_t>(elements * size_of(near.dtype));
  };

  // A piece spans the dimensions whose strides agree, and each of the others multiplies the pieces.
  int64_t span = 1;
  std::vector<Piece> pieces{{bytes(near.offset), bytes(far.offset + rows_before(argument) * far.strides[0])}};
  for (std::size_t dimension = 0; dimension < near.shape.size(); ++dimension) {
    if (near.strides[dimension] == far.strides[dimension]) {
      span += (near.shape[dimension] - 1) * near.strides[dimension];
      continue;
    }
    for (const Piece& first : std::vector(pieces)) {
      for (int64_t i = 1; i < near.shape[dimension]; ++i) {
        pieces.push_back(
            {first.near + bytes(i * near.strides[dimension]), first.far + bytes(i * far.strides[dimension])});
      }
    }
  }
  for (Piece& piece : pieces) piece.bytes = bytes(span);
  return pieces;
}

bool collide(std::span<const Piece> pieces, std::size_t period) {
  std::vector<Piece> folded(pieces.begin(), pieces.end());
  for (Piece& piece : folded) piece.far %= period;
  std::ranges::sort(folded, {}, &Piece::far);
  for (std::size_t i = 0; i < folded.size(); ++i) {
    const std::size_t next = i + 1 < folded.size() ? folded[i + 1].far : folded[0].far + period;
    if (folded[i].far + folded[i].bytes > next) return true;
  }
  return false;
}

int64_t rows_before(const Call& call, std::string_view name) {
  const auto found = std::ranges::find(call.arguments(), name, &Call::Argument::name);
  return found != call.arguments().end() ? rows_before(*found) : 0;
}

std::string far_note(const Call& call) {
  std::vector<std::string> notes;
  for (const Call::Argument& argument : call.arguments()) {
    if (!argument.far) continue;
    const int64_t first = rows_before(argument);
    notes.push_back(first > 0
                        ? fmt::format("{0} is counted from {0}[{1}]", argument.name, first)
                        : fmt::format("{} has a stride of {}", argument.name, argument.far->strides[0]));
  }
  return notes.empty() ? "" : fmt::format(" ({})", fmt::join(notes, "; "));
}

}  // namespace warpsift
