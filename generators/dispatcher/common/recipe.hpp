// The saved form of a case of permute, combine or align. Each describes one rank's view of a routed batch.
//
// Each token chooses `top_k` experts. A pair is one token with one of those choices, and its slot is the
// place of that choice. A bucket holds the pairs of one local expert. Real rows are those that are not
// padding.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "generators/call_form.hpp"
#include "model/names.hpp"

namespace warpsift::dispatcher {

inline constexpr int64_t max_tokens = int64_t{1} << 20;
inline constexpr int64_t max_hidden = int64_t{1} << 16;
inline constexpr int64_t max_top_k = 64;
inline constexpr int64_t max_local_experts = 4096;
inline constexpr int64_t max_ranks = 64;
inline constexpr int64_t max_alignment = 256;
inline constexpr int64_t max_elements = int64_t{1} << 29;

/// The three ops that share this recipe.
BOOST_DEFINE_ENUM_CLASS(Verb, permute, combine, align);

/// Which of the model's experts lie on one expert-parallel rank.
BOOST_DEFINE_ENUM_CLASS(ExpertMap,
                        linear,       ///< Consecutive experts.
                        round_robin,  ///< One in every `ep_size`.
                        shuffled);    ///< Any experts, in any order, as after load balancing.

BOOST_DEFINE_ENUM_CLASS(
    RoutingPattern,
    cyclic,   ///< Successive pairs take successive experts, so the load is even.
    uniform,  ///< Every expert is equally likely.
    skewed,   ///< A few hot experts and a long tail.
    same,     ///< Every token chooses the same experts.
    sparse,   ///< About 2 * top_k experts get everything.
    local,    ///< This rank's experts, and others only once a token has all of those.
    edges);   ///< The first and last experts of this rank and of the model, and their neighbours.

/// Which ids of real rows are -1.
BOOST_DEFINE_ENUM_CLASS(Sentinels, none,
                        slots,  ///< One pair in four.
                        rows);  ///< The tail of each rank's share of the rows, as when padded batches are
                                ///< masked and then gathered.

/// Where a token names an expert that it has named already.
BOOST_DEFINE_ENUM_CLASS(Repeats, none,
                        slots,  ///< One pair in three repeats an earlier slot.
                        rows,   ///< One token in two has the same expert in all its slots.
                        all);   ///< Every token has the same expert in all its slots.

/// The router's choices for every row, as if all were real.
struct Routing {
  RoutingPattern pattern = RoutingPattern::cyclic;
  uint64_t seed = 0;
  Sentinels sentinels = Sentinels::none;
  Repeats repeats = Repeats::none;
  std::vector<std::vector<int64_t>> ids;  ///< If not empty, these [tokens, top_k] ids replace the pattern.

  void fields(Field& field);
  bool operator==(const Routing&) const = default;
};

BOOST_DEFINE_ENUM_CLASS(ValuePattern,
                        ramp,   ///< Small integers, or eighths for weights, so that sums are exact.
                        noise,  ///< Uniform in (-4, 4), or in (0, 1] for weights.
                        wide);  ///< Both signs over many binades; some weights are 0.

/// A matrix of finite numbers.
struct Values {
  ValuePattern pattern = ValuePattern::ramp;
  uint64_t seed = 0;
  std::vector<std::vector<float>> values;  ///< If not empty, these rows replace the pattern.

  void fields(Field& field);
  bool operator==(const Values&) const = default;
};

/// The indices in padding: a harmless value such as -1, plausible ones, 0, or ones that are out of range.
BOOST_DEFINE_ENUM_CLASS(GarbageIds, masked, stale, zero, wild);

/// The numbers in padding. Stale ones are those that the row would hold if it were real.
BOOST_DEFINE_ENUM_CLASS(GarbageValues, zero, stale, nan, infinite);

constexpr bool is_finite(GarbageValues values) {
  return values == GarbageValues::zero || values == GarbageValues::stale;
}

/// The garbage in elements that must not affect the result. The defaults are harmless.
struct Padding {
  GarbageIds ids = GarbageIds::masked;
  GarbageValues values = GarbageValues::zero;

  void fields(Field& field);
  bool operator==(const Padding&) const = default;
};

/// The row stride and the offset of each matrix that need not be contiguous.
struct Placements {
  Placement input;   ///< `hidden` or `expert_output`.
  Placement output;  ///< `permuted_hidden` or `combined`.
  Placement ids;     ///< `expert_ids`, and the `positions` that combine reads.
  Placement weights;

  void fields(Field& field);
  bool operator==(const Placements&) const = default;
};

/// Every member of Placements.
inline constexpr std::array each_placement{&Placements::input, &Placements::output, &Placements::ids,
                                           &Placements::weights};

/// One rank's view of a routed batch.
struct Batch {
  Verb verb = Verb::permute;  ///< Follows from the op, and is not saved.

  int64_t tokens = 1;
  int64_t hidden = 1;
  int64_t top_k = 1;
  int64_t local_experts = 1;
  int64_t ep_size = 1;
  int64_t ep_rank = 0;
  ExpertMap expert_map = ExpertMap::linear;
  int64_t alignment = 1;
  std::optional<int64_t> real_tokens;  ///< Before the sequence-parallel split. Absent if nothing is padded.
  int64_t sp_rank = 0;
  DType dtype = DType::float32;
  DType index_dtype = DType::int32;

  Routing routing;
  Values rows;  ///< One per token for permute, one per pair for combine.
  Values weights;
  uint64_t shuffle = 0;  ///< For combine, the seed of the order within each bucket; 0 is token order.
  float scale = 1;       ///< For combine, multiplies each sum.
  Padding padding;
  Placements layout;
  int64_t far = 0;     ///< For combine, the offset in elements that rows of `expert_output` reach.
  bool alone = false;  ///< For combine, asks for the `batch` check.

  int64_t pairs() const { return tokens * top_k; }
  int64_t experts() const { return ep_size * local_experts; }
  int64_t first_expert() const { return ep_rank * local_experts; }
  /// The most rows that the buckets can take once each is aligned.
  int64_t capacity() const { return pairs() + (alignment - 1) * local_experts; }
  /// The name that the op gives to `alignment`.
  const char* alignment_name() const { return verb == Verb::align ? "block_size" : "alignment"; }
  /// How many of `rows` belong to one token.
  int64_t rows_per_token() const { return verb == Verb::combine ? top_k : 1; }
  /// How many of this rank's rows are not padding.
  int64_t real_row_count() const;
  /// Sets `real_tokens` so that this rank has `count` real rows.
  void set_real_rows(int64_t count) { real_tokens = sp_rank * tokens + count; }
  /// Whether the routing may hold an id of -1.
  bool has_sentinels() const;
  /// Whether a token may name an expert twice.
  bool has_repeats() const;
  /// The largest `scale` at which no sum overflows.
  float most_scale() const { return static_cast<float>(max_top_k) / static_cast<float>(top_k); }

  void fields(Field& field);
  bool operator==(const Batch&) const = default;
};

/// The recipe of one of the three ops.
template <Verb V>
struct BatchRecipe : Batch {
  BatchRecipe() : Batch{V} {}
  explicit BatchRecipe(const Batch& batch) : Batch(batch) {}
};

}  // namespace warpsift::dispatcher
