// The recipe of every op that a schema defines. Saved cases depend on what it expands to: that never changes.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/dtype.hpp"
#include "model/field.hpp"
#include "model/names.hpp"

namespace warpsift::schema {

/// What padding rows and the unused slots of a cache hold.
BOOST_DEFINE_ENUM_CLASS(Garbage, zero, stale, huge, infinite, nan);

/// Where the elements of one tensor lie, beyond a dense row-major order. All amounts are in elements.
struct Spacing {
  int64_t gap = 0;  ///< The gap after each index of the first dimension.
  /// The gap after each run along the last dimension, in a tensor of three or more.
  int64_t inner_gap = 0;
  int64_t offset = 0;  ///< The gap before the first element.
  bool hnd = false;    ///< The second and the third of four dimensions trade places in memory.

  bool operator==(const Spacing&) const = default;
};

/// The values and the layout of one argument. Its domain gives the members their meaning.
struct Fill {
  std::string pattern;  ///< Empty for the domain's plainest.
  uint64_t seed = 0;
  int64_t exponent = 0;  ///< A pattern of floats is multiplied by this power of two.
  /// If this is not 0, one element in this many is a hole: masked, a sentinel, empty or neutral.
  int64_t holes = 0;
  int64_t hole_run = 1;         ///< Holes come in aligned runs of this length.
  bool inverted = false;        ///< The holes and the other elements trade places.
  std::vector<int64_t> origin;  ///< The coordinates in the pattern of the first element.
  std::vector<double> values;   ///< All elements in row-major order, in place of a pattern.
  bool int64 = false;           ///< Chooses int64 for integers whose width the schema leaves open.
  Spacing spacing;

  void fields(Field& field);
  /// Unlike the default comparison, this tells -0 from 0.
  bool operator==(const Fill& other) const;
};

struct Recipe {
  std::map<std::string, int64_t> sizes;  ///< A size that is left out has its least value.
  std::optional<int64_t> real_rows;      ///< How many rows of the padded size are not padding.
  Garbage garbage = Garbage::zero;
  DType dtype = DType::float32;
  /// An optional argument is passed if it is listed here. Any other that is left out has the plainest fill.
  std::map<std::string, Fill> arguments;
  int64_t far = 0;           ///< The offset that the rows of `far_argument` must reach, or 0.
  std::string far_argument;  ///< The tensor whose rows lie far apart.
  /// Instead of lying apart, its rows follow many unused ones, and the indices into it are shifted to match.
  bool far_dense = false;
  bool alone = false;  ///< Asks for the `batch` check.

  /// Checks only what needs no schema. `Expansion::validate` checks the rest.
  void fields(Field& field);
  bool operator==(const Recipe&) const = default;
};

}  // namespace warpsift::schema
