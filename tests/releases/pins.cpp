#include "tests/releases/pins.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <xxhash.h>

#include "generators/kv/prefix/recipe.hpp"
#include "harness/run/cases.hpp"
#include "model/json.hpp"

namespace warpsift::test {
namespace {

/// The calls of kv.prefix depend on the planner's answers, so this covers all that the recipe decides.
std::string expanded_history(const kv::PrefixRecipe& recipe, const Contract& contract) {
  std::string text = fmt::format("{} {} {} {} {}\n", recipe.block_size, recipe.pool_blocks(contract),
                                 name_of(recipe.dtype), recipe.heads, recipe.head_size);
  for (const kv::Request& request : recipe.requests)
    text += fmt::format("{}: {}\n", request.prompt, fmt::join(recipe.tokens_of(request), " "));
  for (const kv::HistoryStep& history_step : recipe.history) {
    for (const auto& chunk : history_step.run)
      text += fmt::format("{}+{} ", chunk.request, chunk.tokens.value_or(-1));
    text += fmt::format("{}\n", history_step.finish.value_or(-1));
  }
  return text;
}

std::string expanded_steps(const Entry& entry, const Case& value) {
  static Call call;  // It reserves much address space, which is slow under the sanitizers.
  std::string text;
  for (const Step& step : value.steps) {
    call.clear();
    entry.op->expand(recipe_at(value, step, entry.contract), entry.contract, call);
    text += fmt::format("{:016x}\n", call.digest());
  }
  return text;
}

}  // namespace

Json pin_of(const Entry& entry, const Case& value) {
  const auto* const history = std::any_cast<kv::PrefixRecipe>(&value.recipe);
  const std::string text =
      history != nullptr ? expanded_history(*history, entry.contract) : expanded_steps(entry, value);
  return {{"digest", fmt::format("{:012x}", XXH3_64bits(text.data(), text.size()) >> 16)},
          {"traits", traits_of(value, entry.contract)}};
}

}  // namespace warpsift::test
