// The case format of sampler.filter and sampler.sample.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "generators/call_form.hpp"
#include "generators/sampler/common/fill.hpp"
#include "generators/sampler/common/packed.hpp"
#include "generators/sampler/common/requests.hpp"
#include "model/names.hpp"

namespace warpsift::sampler {

inline constexpr int64_t most_vocab = int64_t{1} << 24;
inline constexpr int64_t most_rows = int64_t{1} << 20;
inline constexpr int64_t most_elements = int64_t{1} << 28;  ///< Of one tensor, with its gaps.
inline constexpr int64_t most_trials = int64_t{1} << 24;
/// Longer rows of exact values are packed.
inline constexpr int64_t most_listed_values = 256;

/// One row's filters. A missing one is off, and the contract says how that is passed.
struct Settings {
  float temperature = 1;
  std::optional<int64_t> top_k;
  std::optional<float> top_p;
  float min_p = 0;
  std::optional<float> uniform;  ///< The draw's random number, in place of one that derives from the seed.
  /// The row's entry of `seeds`, in place of one that derives from the seed.
  std::optional<int64_t> request_seed;

  void fields(Field& field);
  bool operator==(const Settings&) const = default;
};

/// The values of a row are `values`, `packed` or `fill`; then the patches apply in order, and then `total`.
struct Row {
  std::vector<float> values;
  std::optional<Packed> packed;
  Fill fill;
  std::vector<Patch> patches;
  std::optional<float> total;  ///< Scales weights so that the finite ones sum to this.
  int64_t variation = 0;       ///< Any value but 0 changes the noise of patterns, and rotates exact values.
  Settings settings;

  void fields(Field& field);
  bool operator==(const Row&) const = default;
};

/// One output row of a call with `indices`.
struct Draw {
  int64_t row = 0;
  std::optional<Settings> settings;  ///< If present, these replace the row's settings.

  void fields(Field& field);
  bool operator==(const Draw&) const = default;
};

BOOST_DEFINE_ENUM_CLASS(Input, logits, probs);

enum class Verb { filter, sample };

struct Recipe {
  Verb verb = Verb::filter;  ///< Follows from the op; not stored.
  Input input = Input::logits;
  DType dtype = DType::float32;
  int64_t vocab = 1;
  std::vector<Row> rows;
  /// The height of the batch. It repeats the entries of `rows`, with a new variation each time.
  int64_t height = 0;
  std::optional<int64_t> real_rows;
  uint64_t garbage = 0;  ///< Seeds the garbage in padding rows. With 0 they hold ordinary values.
  Placement input_placement;
  Placement output_placement;
  int64_t far = 0;         ///< The offset in elements that the rows of the input reach.
  int64_t far_output = 0;  ///< The same for the rows of `out` or `log_probs`.
  /// The offset that all tensors reach by beginning with unused rows, which the target processes too.
  int64_t far_dense = 0;
  DType top_k_dtype = DType::int32;
  /// Maps output rows to requests. A request has the settings and the seed of its first row.
  RequestMap request_ids;
  bool alone = false;  ///< Asks for the `batch` check.

  // Only for sampler.sample.
  std::vector<Draw> draws;  ///< If this is empty, each input row has one draw.
  DType indices_dtype = DType::int32;
  DType tokens_dtype = DType::int32;
  uint64_t seed = 0;
  int64_t offset = 0;
  bool log_probs = true;  ///< Whether to ask for log-probs if the contract makes them omissible.
  int64_t trials = 0;     ///< The number of further draws for the `repeat` and `distribution` checks.

  /// Rows of the outputs, and how many of them are not padding.
  int64_t outputs() const { return draws.empty() ? height : std::ssize(draws); }
  int64_t real_row_count() const { return real_rows.value_or(outputs()); }
  /// The input row and the settings of an output row.
  int64_t source_of(int64_t output) const { return draws.empty() ? output : draws[output].row; }
  const Settings& settings_of(int64_t output) const;
  Settings& settings_of(int64_t output);
  /// The rows that `far_dense` puts before the batch's own.
  int64_t unused_rows() const;
  /// The entry of `rows` that a row of the batch is made from.
  const Row& entry_of(int64_t row) const { return rows[row % std::ssize(rows)]; }
  /// Returns a row of the batch as an entry of its own, with its variation.
  Row row_at(int64_t row) const;

  /// Calls `visit` on the settings of every entry and draw.
  template <class Self, class Visit>
  static void each_settings(Self& recipe, Visit visit) {
    for (auto& row : recipe.rows) visit(row.settings);
    for (auto& draw : recipe.draws) {
      if (draw.settings) visit(*draw.settings);
    }
  }

  void fields(Field& field);
  bool operator==(const Recipe&) const = default;
};

/// The layout of the input with its far offset. With draws, unused rows come first and the indices skip them.
/// Otherwise the rows lie apart.
Layout far_input(const Recipe& recipe);

/// Which settings some row uses.
struct UsedSettings {
  bool temperature = false;
  bool top_k = false;
  bool top_p = false;
  bool min_p = false;
};
UsedSettings uses_of(const Recipe& recipe);

/// Writes the values of a row of the batch, which are still to be rounded to the dtype.
void expand_row(const Recipe& recipe, int64_t row, std::span<float> values);

/// The values of an entry, as a tensor of the recipe's dtype and vocabulary holds them.
std::vector<float> values_of(const Recipe& recipe, const Row& entry);

/// An entry with exactly these values, listed or packed.
Row exact_row(DType dtype, std::vector<float> values);

}  // namespace warpsift::sampler
