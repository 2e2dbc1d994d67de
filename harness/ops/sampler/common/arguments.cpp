#include "harness/ops/sampler/common/arguments.hpp"

#include <algorithm>
#include <limits>

#include "generators/far.hpp"
#include "generators/noise.hpp"
#include "generators/sampler/common/dense_far.hpp"
#include "generators/sampler/common/input_rules.hpp"
#include "harness/ops/sampler/common/spec.hpp"
#include "harness/run/pieces.hpp"
#include "reference/sampler/common/scan.hpp"

namespace warpsift::sampler {
namespace {

constexpr float nan = std::numeric_limits<float>::quiet_NaN();
constexpr int64_t most_int32 = std::numeric_limits<int32_t>::max();

/// Each argument's padding has its own stream of garbage.
enum class Stream : uint64_t {
  scores,
  temperature,
  top_k,
  top_p,
  min_p,
  indices,
  seeds,
  uniforms,
  positions,
  request_ids
};

/// Which rows of an argument hold garbage, and its noise.
struct Garbage {
  uint64_t seed;
  int64_t first_row;

  bool covers(int64_t row) const { return seed != 0 && row >= first_row; }
  uint64_t noise(Stream stream, int64_t row) const {
    return noise64(noise64(seed, static_cast<uint64_t>(stream)), row);
  }

  /// Returns `value` for a real row. For a padding row it usually returns something that no real row would
  /// hold.
  double over(double value, Stream stream, int64_t row) const {
    const std::array<double, 6> options{value, nan, 0, -1, infinity, 1e30};
    return covers(row) ? options[noise(stream, row) % options.size()] : value;
  }
  int64_t over(int64_t value, Stream stream, int64_t row) const {
    const std::array<int64_t, 6> options{value, -1, 0, most_int32, -most_int32 - 1, 1 << 24};
    return covers(row) ? options[noise(stream, row) % options.size()] : value;
  }
};

/// The garbage of an argument that has an element for each output row, or else for each input row.
Garbage garbage_of(const Recipe& recipe, bool by_output) {
  return {by_output || recipe.draws.empty() ? recipe.garbage : 0, recipe.real_row_count()};
}

void write_garbage(uint64_t noise, std::span<float> values) {
  const std::array<float, 4> fills{nan, -infinity, infinity, 0};
  const uint64_t kind = noise % 6;
  if (kind < fills.size()) std::ranges::fill(values, fills[kind]);
  if (kind == fills.size()) {
    for (uint32_t i = 0; i < values.size(); ++i)
      values[i] = noise32(noise, i) % 4 == 0 ? fills[i % 3] : values[i];
  }
}

DType index_dtype(DType wanted, const Contract& contract) {
  return preferred_dtype(contract.index_dtypes, wanted);
}

/// Whether every row consists of its fill and its patches alone.
bool has_only_patterns(const Recipe& recipe) {
  const auto is_plain = [](const Row& row) { return row.values.empty() && !row.packed && !row.total; };
  return std::ranges::all_of(recipe.rows, is_plain) && !garbage_of(recipe, false).covers(recipe.height - 1);
}

MatrixFill matrix_fill_of(const Recipe& recipe) {
  MatrixFill fill;
  for (const Row& entry : recipe.rows)
    fill.layers_per_row = std::max(fill.layers_per_row, static_cast<uint32_t>(1 + entry.patches.size()));
  fill.layers.resize(recipe.height * fill.layers_per_row);
  for (int64_t row = 0; row < recipe.height; ++row) {
    const Row entry = recipe.row_at(row);
    auto next = fill.layers.begin() + row * fill.layers_per_row;
    *next++ = layer_of({0, entry.fill, recipe.vocab}, recipe.dtype, entry.variation);
    for (const Patch& patch : entry.patches) *next++ = layer_of(patch, recipe.dtype, entry.variation);
  }
  return fill;
}

void add_scores(const Recipe& recipe, const Contract& contract, Call& call) {
  Layout layout = recipe.input_placement.matrix(recipe.dtype, recipe.height, recipe.vocab);
  const std::string_view name = name_of(recipe.input);
  const Tensor scores = call.main_input(name, std::move(layout), contract);
  const bool is_far = recipe.far > 0 || recipe.far_dense > 0;
  if (!is_far && has_only_patterns(recipe) &&
      call.leave_to_device(name, [&] { return matrix_fill_of(recipe); }))
    return;
  const Garbage garbage = garbage_of(recipe, false);
  const bool direct = recipe.dtype == DType::float32;
  std::vector<float> unrounded(direct ? 0 : recipe.vocab);
  for (int64_t row = 0; row < recipe.height; ++row) {
    const std::span<float> values = direct ? std::span(scores.data<float>({row}), recipe.vocab) : unrounded;
    expand_row(recipe, row, values);
    if (garbage.covers(row)) write_garbage(garbage.noise(Stream::scores, row), values);
    if (!direct) scores.write({row}, values);
  }
  if (recipe.far > 0) call.spread(name, far_input(recipe));
}

/// Settings that a finished request may have left in its slot. They are valid, but drop most tokens, so using
/// them by mistake shows.
Settings stale_settings(const Recipe& recipe, const InputRules& rules, int64_t slot) {
  const uint64_t noise = noise64(static_cast<uint64_t>(recipe.vocab), slot);
  Settings settings{.temperature = noise % 2 == 0 ? 0.5F : 2, .min_p = noise / 2 % 2 == 0 ? 1 : 0.25F};
  if (rules.least_top_k() <= rules.most_top_k(recipe.vocab)) settings.top_k = rules.least_top_k();
  if (!settings.top_k || rules.top_k_with_top_p) settings.top_p = 0.125F;
  return settings;
}

/// The lists of settings, by request slot, output row or input row.
struct SettingsList {
  std::vector<Settings> settings;
  Garbage garbage;
  int64_t unused_rows = 0;  ///< The unused rows of a far input. They get the settings of the first row.
};

SettingsList settings_list(const Recipe& recipe, const Contract& contract, const std::optional<Slots>& slots,
                           const Call& call) {
  const InputRules rules(contract, recipe.verb);
  SettingsList list{};
  if (slots) {
    for (const std::optional<int64_t>& row : slots->first_row) {
      list.settings.push_back(row ? recipe.settings_of(*row)
                                  : stale_settings(recipe, rules, std::ssize(list.settings)));
    }
    return list;
  }
  const bool by_output = recipe.draws.empty() || rules.settings_per_draw;
  for (int64_t row = 0; row < (by_output ? recipe.outputs() : recipe.height); ++row)
    list.settings.push_back(by_output ? recipe.settings_of(row) : recipe.entry_of(row).settings);
  list.garbage = garbage_of(recipe, by_output);
  list.unused_rows = by_output ? recipe.unused_rows() : rows_before(call, name_of(recipe.input));
  return list;
}

void add_settings(const Recipe& recipe, const Contract& contract, const SettingsList& list, Call& call) {
  // `value_of` gives a double or an int64_t.
  const auto add = [&](std::string_view name, bool used, DType dtype, Stream stream, auto value_of) {
    if (!contract.passes(name, used)) return;
    if (contract.takes_scalar(name)) {
      const auto value = value_of(recipe.rows.empty() ? Settings{} : recipe.rows.front().settings);
      return is_integer(dtype) ? call.integer(name, static_cast<int64_t>(value))
                               : call.number(name, static_cast<double>(value));
    }
    const Tensor tensor =
        call.input(name, Layout::dense(dtype, {list.unused_rows + std::ssize(list.settings)}));
    for (int64_t at = 0; at < tensor.size(0); ++at) {
      const int64_t row = std::max<int64_t>(0, at - list.unused_rows);
      tensor.set_number({at},
                        static_cast<double>(list.garbage.over(value_of(list.settings[row]), stream, row)));
    }
  };

  const auto top_k_off = contract.rule<TopKOff>("top_k_off");
  const int64_t no_top_k = top_k_off == TopKOff::zero        ? 0
                           : top_k_off == TopKOff::minus_one ? -1
                                                             : recipe.vocab;
  const float no_top_p = contract.rule<TopPOff>("top_p_off") == TopPOff::zero ? 0 : 1;
  const UsedSettings uses = uses_of(recipe);
  add("temperature", uses.temperature, DType::float32, Stream::temperature,
      [](const Settings& settings) -> double { return settings.temperature; });
  add("top_k", uses.top_k, index_dtype(recipe.top_k_dtype, contract), Stream::top_k,
      [&](const Settings& settings) { return settings.top_k.value_or(no_top_k); });
  add("top_p", uses.top_p, DType::float32, Stream::top_p,
      [&](const Settings& settings) -> double { return settings.top_p.value_or(no_top_p); });
  add("min_p", uses.min_p, DType::float32, Stream::min_p,
      [](const Settings& settings) -> double { return settings.min_p; });
}

void add_draws(const Recipe& recipe, const Contract& contract, const std::optional<Slots>& slots,
               Call& call) {
  const Garbage garbage = garbage_of(recipe, true);
  const auto add_list = [&](std::string_view name, DType dtype, Stream stream, auto value_of) {
    const Tensor tensor = call.input(name, Layout::dense(dtype, {recipe.outputs()}));
    for (int64_t row = 0; row < recipe.outputs(); ++row)
      tensor.set_integer({row}, garbage.over(value_of(row), stream, row));
  };
  if (contract.takes("seeds") && slots) {
    const Tensor seeds = call.input("seeds", Layout::dense(DType::int64, {std::ssize(slots->first_row)}));
    for (int64_t slot = 0; slot < seeds.size(0); ++slot) {
      const std::optional<int64_t> row = slots->first_row[slot];
      seeds.set_integer({slot}, row ? seed_of_row(recipe, *row) : seed_of_slot(recipe.seed, *slots, slot));
    }
  } else if (contract.takes("seeds")) {
    add_list("seeds", DType::int64, Stream::seeds, [&](int64_t row) { return seed_of_row(recipe, row); });
    put_unused_rows_before({"seeds"}, recipe.unused_rows(), call);
  }
  if (contract.takes("positions")) {
    add_list("positions", DType::int64, Stream::positions,
             [&](int64_t row) { return position_of(recipe.offset, row); });
  }
  if (contract.takes("uniforms")) {
    const Tensor uniforms = call.input("uniforms", Layout::dense(DType::float32, {recipe.outputs()}));
    for (int64_t row = 0; row < recipe.outputs(); ++row) {
      const float even = static_cast<float>(noise64(recipe.seed, row) >> 40) * 0x1p-24F;
      const double uniform = recipe.settings_of(row).uniform.value_or(even);
      uniforms.set_number({row}, garbage.over(uniform, Stream::uniforms, row));
    }
  }
  add_stream(recipe.seed, recipe.offset, contract, call);
  if (contract.passes("indices", !recipe.draws.empty())) {
    const int64_t first = rows_before(call, name_of(recipe.input));
    add_list("indices", index_dtype(recipe.indices_dtype, contract), Stream::indices,
             [&](int64_t row) { return first + recipe.source_of(row); });
  }
}

/// Adds `request_ids` if the call has them, and gives their slots.
std::optional<Slots> add_requests(const Recipe& recipe, const Contract& contract, Call& call) {
  if (!passes_request_ids(recipe.request_ids, recipe.real_rows.has_value(), contract)) return std::nullopt;
  Slots slots = recipe.request_ids.slots(recipe.outputs());
  const Tensor ids =
      add_request_ids(slots, recipe.request_ids.dtype, recipe.real_row_count(), contract, call);
  const Garbage garbage = garbage_of(recipe, true);
  for (int64_t row = recipe.real_row_count(); row < recipe.outputs() && !pads_with_request_ids(contract);
       ++row)
    ids.set_integer({row}, garbage.over(slots.of_row[row], Stream::request_ids, row));
  return slots;
}

}  // namespace

Tensor add_request_ids(const Slots& slots, DType dtype, int64_t real_rows, const Contract& contract,
                       Call& call) {
  const Tensor ids =
      call.input("request_ids", Layout::dense(index_dtype(dtype, contract), {std::ssize(slots.of_row)}));
  const bool marks_padding = pads_with_request_ids(contract);
  for (int64_t row = 0; row < ids.size(0); ++row)
    ids.set_integer({row}, marks_padding && row >= real_rows ? -1 : slots.of_row[row]);
  return ids;
}

int64_t seed_of_request(uint64_t seed, int64_t first_row) {
  return static_cast<int64_t>(noise64(seed, first_row) >> 1);
}

int64_t seed_of_row(const Recipe& recipe, int64_t output) {
  const int64_t first_row = recipe.request_ids.first_row_of(output);
  return recipe.settings_of(output).request_seed.value_or(seed_of_request(recipe.seed, first_row));
}

int64_t seed_of_slot(uint64_t seed, const Slots& slots, int64_t slot) {
  return seed_of_request(seed, slots.first_row[slot].value_or(most_rows + slot));
}

int64_t position_of(int64_t offset, int64_t index) {
  constexpr int64_t positions = int64_t{1} << 24;
  const auto first = static_cast<int64_t>(offset == 0 ? 0 : noise64(offset, 0) % positions);
  return (first + index) % positions;
}

void put_unused_rows_before(std::initializer_list<std::string_view> names, int64_t unused, Call& call) {
  for (const std::string_view name : names) {
    if (unused > 0 && call.has(name)) call.spread(name, with_unused_rows(call.after(name).layout(), unused));
  }
}

void add_stream(uint64_t seed, int64_t offset, const Contract& contract, Call& call) {
  for (const auto& [name, value] : {std::pair{"seed", static_cast<int64_t>(seed)}, {"offset", offset}}) {
    if (!contract.takes(name)) continue;
    if (contract.takes_scalar(name)) {
      call.integer(name, value);
    } else {
      call.input(name, Layout::dense(DType::int64, {1})).set_integer({0}, value);
    }
  }
}

void expand(const Recipe& recipe, const Contract& contract, Call& call) {
  add_scores(recipe, contract, call);
  const std::optional<Slots> slots = add_requests(recipe, contract, call);
  add_settings(recipe, contract, settings_list(recipe, contract, slots, call), call);
  if (contract.passes("real_rows", recipe.real_rows.has_value())) {
    call.input("real_rows", Layout::dense(DType::int32, {1}))
        .set_integer({0}, recipe.unused_rows() + recipe.real_row_count());
  }

  const Rows promised{.written = recipe.real_row_count(), .settled = recipe.real_row_count()};
  const auto add_matrix = [&](std::string_view name, DType dtype) {
    const Layout layout = recipe.output_placement.matrix(dtype, recipe.outputs(), recipe.vocab);
    call.output(name, layout, promised);
    if (recipe.far_output > 0 && name != "raw_log_probs")
      call.spread(name, with_rows_apart(layout, recipe.far_output));
  };
  if (recipe.verb == Verb::filter) {
    add_matrix("out", dtype_rule(contract, "output_dtype", recipe));
  } else {
    add_draws(recipe, contract, slots, call);
    call.output("tokens", Layout::dense(index_dtype(recipe.tokens_dtype, contract), {recipe.outputs()}),
                promised);
    for (const char* name : {"log_probs", "raw_log_probs"}) {
      if (contract.passes(name, recipe.log_probs)) add_matrix(name, DType::float32);
    }
  }
  put_unused_rows_before({name_of(recipe.input), "request_ids", "positions", "uniforms", "out", "tokens",
                          "log_probs", "raw_log_probs"},
                         recipe.unused_rows(), call);
}

std::optional<int64_t> padded_height(const Recipe& recipe, const Contract& contract) {
  const bool padded = recipe.real_rows.has_value();
  // A step may not add an argument, so each one that marks padding must be there already.
  const bool by_count = contract.takes("real_rows");
  const bool by_ids = pads_with_request_ids(contract);
  if (recipe.far_dense > 0 || (!by_count && !by_ids) || (by_count && !contract.passes("real_rows", padded)) ||
      (by_ids && !passes_request_ids(recipe.request_ids, padded, contract))) {
    return std::nullopt;
  }
  return recipe.outputs();
}

Recipe at_step(const Recipe& recipe, const Step& step, const Contract& contract) {
  Recipe changed = recipe;
  if (step.real_rows && padded_height(recipe, contract))
    changed.real_rows = std::clamp<int64_t>(*step.real_rows, 0, recipe.outputs());
  if (step.data == 0 || recipe.rows.empty()) return changed;

  const uint64_t noise = noise64(static_cast<uint64_t>(step.data), 0);
  const auto move_along = [&](auto& list) {
    std::rotate(list.begin(),
                list.begin() + static_cast<int64_t>(static_cast<uint64_t>(step.data) % list.size()),
                list.end());
  };
  // A draw's own temperature suits the row that it names, and perhaps no other.
  if (recipe.draws.empty()) {
    move_along(changed.rows);
  } else {
    move_along(changed.draws);
  }
  for (Row& row : changed.rows) row.variation += static_cast<int64_t>(noise >> 40) + 1;
  if (recipe.request_ids.order != 0) changed.request_ids.order = noise;
  if (recipe.garbage != 0) changed.garbage = noise64(recipe.garbage, noise) | 1;
  if (!contract.takes_scalar("seed")) changed.seed = noise64(recipe.seed, noise) >> 1;
  if (!contract.takes_scalar("offset")) changed.offset += 4 * static_cast<int64_t>(noise >> 56);
  return changed;
}

std::optional<Recipe> with_quiet_padding(const Recipe& recipe) {
  if (recipe.garbage == 0 || recipe.real_row_count() == recipe.outputs()) return std::nullopt;
  Recipe quiet = recipe;
  quiet.garbage = 0;
  return quiet;
}

}  // namespace warpsift::sampler
