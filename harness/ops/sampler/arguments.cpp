#include "harness/ops/sampler/arguments.hpp"

#include <algorithm>
#include <limits>

#include "generators/far.hpp"
#include "generators/noise.hpp"
#include "generators/sampler/domain.hpp"
#include "harness/ops/sampler/spec.hpp"
#include "harness/run/pieces.hpp"
#include "reference/sampler/scan.hpp"

namespace warpsift::sampler {
namespace {

constexpr float nan = std::numeric_limits<float>::quiet_NaN();
constexpr int64_t most_int32 = std::numeric_limits<int32_t>::max();

/// Each argument's padding has its own stream of garbage.
enum class Stream : uint64_t { scores, temperature, top_k, top_p, min_p, indices, seeds, uniforms };

/// Which rows of an argument hold garbage, and its noise.
struct Garbage {
  uint64_t seed;
  int64_t first_row;

  bool covers(int64_t row) const { return seed != 0 && row >= first_row; }
  uint64_t noise(Stream stream, int64_t row) const {
    return noise64(noise64(seed, static_cast<uint64_t>(stream)), row);
  }

  /// `value`, or in the padding something that no real row would hold. Some padding stays plausible.
  double over(double value, Stream stream, int64_t row) const {
    const std::array<double, 6> options{value, nan, 0, -1, infinity, 1e30};
    return covers(row) ? options[noise(stream, row) % options.size()] : value;
  }
  int64_t over(int64_t value, Stream stream, int64_t row) const {
    const std::array<int64_t, 6> options{value, -1, 0, most_int32, -most_int32 - 1, 1 << 24};
    return covers(row) ? options[noise(stream, row) % options.size()] : value;
  }
};

/// Of an argument that is listed by output row, or else by input row.
Garbage garbage_of(const Recipe& recipe, bool by_output) {
  return {by_output || recipe.draws.empty() ? recipe.garbage : 0, recipe.real_outputs()};
}

void spoil(uint64_t noise, std::span<float> values) {
  const std::array<float, 4> fills{nan, -infinity, infinity, 0};
  const uint64_t kind = noise % 6;
  if (kind < fills.size()) std::ranges::fill(values, fills[kind]);
  if (kind == fills.size()) {
    for (uint32_t i = 0; i < values.size(); ++i)
      values[i] = noise32(noise, i) % 4 == 0 ? fills[i % 3] : values[i];
  }
}

DType index_dtype(DType wanted, const Contract& contract) { return plainest(contract.index_dtypes, wanted); }

void add_scores(const Recipe& recipe, const Contract& contract, Call& call) {
  Layout layout = recipe.input_placement.matrix(recipe.dtype, recipe.height, recipe.vocab);
  const std::string_view name = name_of(recipe.input);
  const Tensor scores = call.main_input(name, std::move(layout), contract);
  const Garbage garbage = garbage_of(recipe, false);
  const bool direct = recipe.dtype == DType::float32;
  std::vector<float> unrounded(direct ? 0 : recipe.vocab);
  for (int64_t row = 0; row < recipe.height; ++row) {
    const std::span<float> values = direct ? std::span(scores.data<float>({row}), recipe.vocab) : unrounded;
    expand_row(recipe, row, values);
    if (garbage.covers(row)) spoil(garbage.noise(Stream::scores, row), values);
    if (!direct) scores.write({row}, values);
  }
  if (recipe.far > 0) call.spread(name, far_input(recipe));
}

void add_settings(const Recipe& recipe, const Contract& contract, Call& call) {
  const bool by_output =
      recipe.draws.empty() || contract.rule<SettingsPer>("settings_per") == SettingsPer::draw;
  const int64_t rows = by_output ? recipe.outputs() : recipe.height;
  const Garbage garbage = garbage_of(recipe, by_output);
  // `value_of` gives a double or an int64_t.
  const auto add = [&](std::string_view name, bool used, DType dtype, Stream stream, auto value_of) {
    if (!contract.passes(name, used)) return;
    if (contract.takes_scalar(name)) {
      const auto value = value_of(recipe.rows.empty() ? Settings{} : recipe.rows.front().settings);
      return is_integer(dtype) ? call.integer(name, static_cast<int64_t>(value))
                               : call.number(name, static_cast<double>(value));
    }
    const Tensor tensor = call.input(name, Layout::dense(dtype, {rows}));
    for (int64_t row = 0; row < rows; ++row) {
      const Settings& settings = by_output ? recipe.settings_of(row) : recipe.entry_of(row).settings;
      tensor.set_number({row}, static_cast<double>(garbage.over(value_of(settings), stream, row)));
    }
  };

  const auto top_k_off = contract.rule<TopKOff>("top_k_off");
  const int64_t no_top_k = top_k_off == TopKOff::zero        ? 0
                           : top_k_off == TopKOff::minus_one ? -1
                                                             : recipe.vocab;
  const float no_top_p = contract.rule<TopPOff>("top_p_off") == TopPOff::zero ? 0 : 1;
  const Uses uses = uses_of(recipe);
  add("temperature", uses.temperature, DType::float32, Stream::temperature,
      [](const Settings& settings) -> double { return settings.temperature; });
  add("top_k", uses.top_k, index_dtype(recipe.top_k_dtype, contract), Stream::top_k,
      [&](const Settings& settings) { return settings.top_k.value_or(no_top_k); });
  add("top_p", uses.top_p, DType::float32, Stream::top_p,
      [&](const Settings& settings) -> double { return settings.top_p.value_or(no_top_p); });
  add("min_p", uses.min_p, DType::float32, Stream::min_p,
      [](const Settings& settings) -> double { return settings.min_p; });
}

void add_draws(const Recipe& recipe, const Contract& contract, Call& call) {
  const Garbage garbage = garbage_of(recipe, true);
  const auto add_list = [&](std::string_view name, DType dtype, Stream stream, auto value_of) {
    const Tensor tensor = call.input(name, Layout::dense(dtype, {recipe.outputs()}));
    for (int64_t row = 0; row < recipe.outputs(); ++row)
      tensor.set_integer({row}, garbage.over(value_of(row), stream, row));
  };
  if (contract.takes("seeds")) {
    add_list("seeds", DType::int64, Stream::seeds,
             [&](int64_t row) { return static_cast<int64_t>(noise64(recipe.seed, row) >> 1); });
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

}  // namespace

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
  add_settings(recipe, contract, call);
  if (contract.passes("real_rows", recipe.real_rows.has_value())) {
    call.input("real_rows", Layout::dense(DType::int32, {1})).set_integer({0}, recipe.real_outputs());
  }

  const Rows promised{.written = recipe.real_outputs(), .settled = recipe.real_outputs()};
  const auto add_matrix = [&](std::string_view name, DType dtype) {
    const Layout layout = recipe.output_placement.matrix(dtype, recipe.outputs(), recipe.vocab);
    call.output(name, layout, promised);
    if (recipe.far_output > 0) call.spread(name, with_rows_apart(layout, recipe.far_output));
  };
  if (recipe.verb == Verb::filter) return add_matrix("out", dtype_rule(contract, "output_dtype", recipe));
  add_draws(recipe, contract, call);
  call.output("tokens", Layout::dense(index_dtype(recipe.tokens_dtype, contract), {recipe.outputs()}),
              promised);
  if (contract.passes("log_probs", recipe.log_probs)) add_matrix("log_probs", DType::float32);
}

std::optional<int64_t> padded_height(const Recipe& recipe, const Contract& contract) {
  if (!contract.passes("real_rows", recipe.real_rows.has_value())) return std::nullopt;
  return recipe.outputs();
}

Recipe at_step(const Recipe& recipe, const Step& step, const Contract& contract) {
  Recipe changed = recipe;
  if (step.real && padded_height(recipe, contract))
    changed.real_rows = std::clamp<int64_t>(*step.real, 0, recipe.outputs());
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
  if (recipe.garbage != 0) changed.garbage = noise64(recipe.garbage, noise) | 1;
  if (!contract.takes_scalar("seed")) changed.seed = noise64(recipe.seed, noise) >> 1;
  if (!contract.takes_scalar("offset")) changed.offset += 4 * static_cast<int64_t>(noise >> 56);
  return changed;
}

std::optional<Recipe> with_quiet_padding(const Recipe& recipe) {
  if (recipe.garbage == 0 || recipe.real_outputs() == recipe.outputs()) return std::nullopt;
  Recipe quiet = recipe;
  quiet.garbage = 0;
  return quiet;
}

}  // namespace warpsift::sampler
