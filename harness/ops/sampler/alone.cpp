// The `batch` check: a row must give the same bits in its batch and at the head of the smallest one.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "generators/sampler/draw_follow_ups.hpp"
#include "harness/ops/sampler/arguments.hpp"
#include "harness/ops/sampler/follow_up.hpp"
#include "harness/run/elements.hpp"
#include "reference/sampler/weights.hpp"

namespace warpsift::sampler {
namespace {

/// One row of one tensor.
struct Bits {
  std::string_view tensor;
  std::vector<std::byte> bytes;
};

/// What one output row was given by chance, and what it gave.
struct Result {
  int64_t row;
  std::vector<Bits> coins;
  std::vector<Bits> outputs;
};

Bits bits_of(std::string_view name, const Tensor& tensor, int64_t row) {
  const int64_t count = tensor.layout().shape.size() > 1 ? tensor.size(1) : 1;
  return {name, {tensor.address({row}), tensor.address({row}) + count * size_of(tensor.dtype())}};
}

Result result_of(const Call& call, const Contract& contract, int64_t row) {
  Result result{row};
  for (const std::string_view name : {"seeds", "uniforms"}) {
    if (call.has(name)) result.coins.push_back(bits_of(name, call.before(name), row));
  }
  for (const std::string_view name : {"out", "log_probs", "tokens"}) {
    // Under one seed for the batch, a row's place may decide its random numbers.
    if (call.has(name) && (name != "tokens" || has_own_coins(contract)))
      result.outputs.push_back(bits_of(name, call.after(name), row));
  }
  return result;
}

/// The smallest contiguous batch that the contract allows, filled with one output row.
Recipe by_itself(const Recipe& recipe, const Contract& contract, int64_t output) {
  Row row = recipe.row_at(recipe.source_of(output));
  row.settings = recipe.settings_of(output);
  Recipe single = recipe;
  single.height = 1;
  while (!contract.limit("rows").allows(single.height)) ++single.height;
  single.rows.assign(single.height, row);
  single.draws.clear();
  single.real_rows.reset();
  single.garbage = 0;
  single.input_placement = single.output_placement = {};
  return single;
}

std::optional<Failure> compare(const Result& batched, const Call& alone, const Recipe& recipe) {
  for (const Bits& then : batched.outputs) {
    const Tensor tensor = alone.after(then.tensor);
    const std::vector<std::byte> now = bits_of(then.tensor, tensor, 0).bytes;
    if (now == then.bytes) continue;
    const auto at = static_cast<std::size_t>(std::ranges::mismatch(now, then.bytes).in1 - now.begin());
    const std::string column =
        then.tensor == "tokens" ? "" : fmt::format(", {}", at / size_of(tensor.dtype()));
    const std::string expected = element_text(tensor.dtype(), now.data(), at);
    const std::string actual = element_text(tensor.dtype(), then.bytes.data(), at);
    return Failure{
        Check::batch, "row-alone",
        fmt::format("{}[{}{}] is {} in this batch of {}, but {} when its row is launched alone and "
                    "contiguous",
                    then.tensor, batched.row, column, actual, recipe.outputs(), expected),
        expected, actual};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Failure> check_rows_alone(const Recipe& recipe, const Contract& contract, Launcher& launcher) {
  Call& batch = launcher.new_call();
  expand(recipe, contract, batch);
  launcher.launch("run");
  std::vector<Result> results;
  const int64_t real = recipe.real_outputs();
  for (const int64_t row : std::set<int64_t>{0, real / 2, real - 1}) {
    const std::vector<float> values = values_of(recipe, recipe.row_at(recipe.source_of(row)));
    if (has_distribution(values, recipe.input == Input::probs))
      results.push_back(result_of(batch, contract, row));
  }

  for (const Result& result : results) {
    Call& alone = launcher.new_call();
    expand(by_itself(recipe, contract, result.row), contract, alone);
    for (const Bits& coin : result.coins) std::ranges::copy(coin.bytes, alone.before(coin.tensor).address());
    launcher.launch("run");
    if (auto failure = compare(result, alone, recipe)) return failure;
  }
  return std::nullopt;
}

}  // namespace warpsift::sampler
