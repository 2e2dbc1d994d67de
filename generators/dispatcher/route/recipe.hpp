// The saved form of a dispatcher.route case.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "generators/dispatcher/common/recipe.hpp"
#include "model/names.hpp"

namespace warpsift::dispatcher {

inline constexpr int64_t max_router_experts = 4096;
inline constexpr int64_t max_groups = 64;
inline constexpr int64_t max_shared_experts = 16;

BOOST_DEFINE_ENUM_CLASS(Scoring, softmax, sigmoid);

/// The shape of a row of logits or biases. Each pattern gives numbers from -1 to 1.
BOOST_DEFINE_ENUM_CLASS(ScorePattern,
                        flat,    ///< All 0.
                        bell,    ///< Like a trained router's.
                        levels,  ///< A few values, so that many experts tie.
                        close,   ///< Sixteen values just under 1, from 2^-5 to 2^-24 apart.
                        peaked,  ///< About one expert in sixteen stands far above the others.
                        slope);  ///< Rising or falling with the id.

/// Which values of a pattern are not finite.
BOOST_DEFINE_ENUM_CLASS(Specials, none,
                        masks,       ///< From a few logits of a row to all but one are -inf.
                        rows,        ///< Half of the rows are all NaN, all +inf or all -inf.
                        scattered);  ///< About one value a row is NaN or +inf.

/// Rows with a number for each expert: `shift` + `spread` * the pattern.
struct Scores {
  ScorePattern pattern = ScorePattern::flat;
  uint64_t seed = 0;
  float spread = 1;
  float shift = 0;
  Specials specials = Specials::none;
  /// If not 0, only about this many numbers of a row keep their value, and the others are lowered by 12.
  int64_t leaders = 0;
  /// If not empty, only these rows of the pattern are used. The first tokens take them in order, and later
  /// tokens at random.
  std::vector<int64_t> picks;
  std::vector<std::vector<float>> values;  ///< If not empty, these rows replace the pattern.

  /// Writes one row, before it is rounded to a dtype. Saved cases depend on these bits: they never change.
  void fill(int64_t row, std::span<float> out) const;
  void fields(Field& field);
  bool operator==(const Scores&) const = default;
};

/// A batch of router logits, and the router's settings.
struct RouteRecipe {
  int64_t tokens = 1;
  std::optional<int64_t> real_rows;  ///< Absent if nothing is padded.
  int64_t experts = 1;
  int64_t top_k = 1;
  int64_t groups = 1;
  int64_t kept_groups = 1;
  Scoring scoring = Scoring::softmax;
  bool renormalize = false;
  float scale = 1;
  int64_t shared_experts = 0;
  float shared_scale = 1;
  DType dtype = DType::float32;
  DType index_dtype = DType::int32;

  Scores logits;
  std::optional<Scores> bias;  ///< One finite row.
  GarbageValues padding = GarbageValues::zero;
  Placement layout;    ///< Of the logits.
  bool alone = false;  ///< Asks for the `batch` check.

  int64_t real_row_count() const { return real_rows.value_or(tokens); }
  /// The width of the outputs.
  int64_t slots() const { return top_k + shared_experts; }
  void fields(Field& field);
};

}  // namespace warpsift::dispatcher
