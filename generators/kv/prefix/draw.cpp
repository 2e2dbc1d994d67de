// Draws cases of kv.prefix.
#include <algorithm>
#include <array>
#include <bit>

#include "generators/kv/prefix/identities.hpp"
#include "generators/kv/prefix/recipe.hpp"

namespace warpsift::kv {
namespace {

constexpr std::array<int64_t, 5> planner_block_sizes{16, 32, 64, 128, 256};

/// Draws a length from 1 to `most`. It is often a whole number of blocks, or one token more or less.
int64_t draw_length(Choices& choices, int64_t block_size, int64_t most) {
  const int64_t any = choices.between(1, most);
  const int64_t edge = (any + block_size - 1) / block_size * block_size;
  return std::clamp<int64_t>(choices.pick({edge, any, edge + 1, any, edge - 1}), 1, most);
}

/// A number by which a polynomial hash may multiply: a power of two or its neighbour, which takes only a
/// shift and an addition, or any odd number. Most fit a byte, and all are below the size of the vocabulary.
int64_t draw_multiplier(Choices& choices) {
  const int64_t most = choices.one_in(8) ? vocabulary / 2 : 256;
  const int64_t any = choices.spread(2, most);
  if (choices.one_in(3)) return any | 1;
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(any))) + choices.pick({-1, 1, 0});
}

/// Makes a prompt differ from the one that it copies so little that a weak hash misses it. One token changes
/// by 1 or beyond the width of a narrow integer, two tokens swap, or two change in a way that cancels.
void draw_edits(Choices& choices, const PrefixRecipe& recipe, Request& request) {
  const int64_t at = draw_length(choices, recipe.block_size, request.prompt) - 1;
  const int kind = choices.weighted({2, 1, 3});
  if (kind == 0) {
    request.edits.push_back({at, choices.pick({1, -1, 1 << 8, 1 << 16, 1 << 17})});
    return;
  }
  const int64_t first = std::max<int64_t>(0, at - 1);
  if (kind == 1) {
    const std::vector<int64_t> tokens =
        recipe.tokens_of({request.prompt + 1, request.branch, request.fork, request.edits});
    const int64_t swap = tokens[first + 1] - tokens[first];
    request.edits.insert(request.edits.end(), {{first, swap}, {first + 1, -swap}});
    return;
  }
  // The two changes cancel in a polynomial with this multiplier, whose first token has the lowest or the
  // highest power. A multiplier of 1 stands for a plain sum.
  const int64_t multiplier = draw_multiplier(choices);
  const int64_t flip = choices.between(0, 1);
  request.edits.insert(request.edits.end(), {{first + flip, multiplier}, {first + 1 - flip, -1}});
}

int64_t draw_prompt(Choices& choices, const Contract& contract, int64_t block_size, int64_t most) {
  const int64_t length = draw_length(choices, block_size, most);
  return contract.limit("prompt_length").allows(length) && !contains(contract.recompiles_on, "prompt_length")
             ? length
             : draw_size(choices, contract, "prompt_length", 1, most);
}

/// Each request after the first copies an earlier one. It may then get another length, fork from it, or
/// differ in a few tokens.
void draw_requests(Choices& choices, const Contract& contract, int64_t count, int64_t most_prompt,
                   PrefixRecipe& recipe) {
  recipe.requests = {{draw_prompt(choices, contract, recipe.block_size, most_prompt)}};
  IdentityDraw identities(choices, contract, recipe);
  identities.begin(recipe.requests.front());
  for (int64_t index = 1; index < count; ++index) {
    Request request = choices.pick(recipe.requests);
    if (choices.one_in(2)) request.prompt = draw_prompt(choices, contract, recipe.block_size, most_prompt);
    const int kind = choices.weighted({4, 2, 1, 3});
    if (kind == 1 || kind == 2) {
      request.branch = index;
      request.fork = kind == 1 ? draw_length(choices, recipe.block_size, request.prompt) : 0;
    }
    if (kind == 3) draw_edits(choices, recipe, request);
    identities.vary(request);
    recipe.requests.push_back(std::move(request));
  }
}

/// Draws a history. So that chunks can end at block boundaries, it tracks each request's progress on the
/// assumption that the planner schedules every chunk in full.
class HistoryDraw {
 public:
  HistoryDraw(Choices& choices, const PrefixRecipe& recipe) : choices_(choices), recipe_(recipe) {}

  /// The next step, if a request is left.
  std::optional<HistoryStep> next() {
    const int may_start = std::ssize(done_) < std::ssize(recipe_.requests) ? 1 : 0;
    const int may_go_on = live_.empty() ? 0 : 1;
    if (may_start + may_go_on == 0) return std::nullopt;
    const bool open = may_go_on != 0 && done_[live_.back()] < recipe_.requests[live_.back()].prompt;
    switch (choices_.weighted({4 * may_start, open ? 12 : 0, may_go_on, 2 * may_go_on, 2 * may_go_on})) {
      case 0:
        return HistoryStep{{draw_chunk(start())}};
      case 1:
        return HistoryStep{{draw_chunk(live_.back())}};
      case 2:
        return HistoryStep{{draw_chunk(choices_.pick(live_))}};
      case 3:
        return batch(may_start != 0);
      default:
        return finish();
    }
  }

 private:
  int64_t start() {
    live_.push_back(std::ssize(done_));
    done_.push_back(0);
    return live_.back();
  }

  Chunk draw_chunk(int64_t request) {
    int64_t& done = done_[request];
    const int64_t rest = recipe_.requests[request].prompt - done;
    const int64_t block_size = recipe_.block_size;
    Chunk chunk{request};
    const int kind = rest > 1 ? choices_.weighted({3, 2, 3}) : 0;
    if (kind == 1) chunk.tokens = choices_.between(1, std::min(rest, block_size));
    if (kind == 2) chunk.tokens = std::max<int64_t>(1, draw_length(choices_, block_size, done + rest) - done);
    done += chunk.tokens.value_or(std::max<int64_t>(rest, 1));
    return chunk;
  }

  HistoryStep batch(bool may_start) {
    if (may_start && choices_.one_in(2)) start();
    HistoryStep history_step;
    for (const int64_t request : live_) {
      if (request == live_.back() || !choices_.one_in(4)) history_step.run.push_back(draw_chunk(request));
    }
    if (choices_.one_in(3)) std::ranges::reverse(history_step.run);
    return history_step;
  }

  HistoryStep finish() {
    const int64_t request = choices_.pick(live_);
    std::erase(live_, request);
    return {.finish = request};
  }

  Choices& choices_;
  const PrefixRecipe& recipe_;
  std::vector<int64_t> done_;  // The tokens computed so far by each request that has started.
  std::vector<int64_t> live_;
};

/// Half of the pools are so small that requests evict and preempt each other.
void draw_pool(Choices& choices, const Contract& contract, PrefixRecipe& recipe) {
  const Limit& limit = contract.limit("blocks");
  if (contains(contract.recompiles_on, "blocks")) {
    const int64_t least = choices.one_in(2) ? recipe.fewest_blocks() : recipe.ample_blocks();
    recipe.blocks =
        std::max(draw_size(choices, contract, "blocks", least, 16 * least), recipe.fewest_blocks());
    return;
  }
  if (!choices.one_in(2) && limit.allows(recipe.pool_blocks(contract))) return;
  const int64_t step = limit.multiple_of;
  const int64_t fewest = (recipe.fewest_blocks() + step - 1) / step * step;
  const int64_t wanted = fewest + choices.spread(0, fewest);
  recipe.blocks = limit.allows(wanted) ? wanted : draw_size(choices, contract, "blocks", fewest, 2 * fewest);
  recipe.blocks = std::max(*recipe.blocks, fewest);
}

}  // namespace

PrefixRecipe draw_prefix(Choices& choices, const Scope& scope) {
  const Contract& contract = scope.contract;
  // A planner's bugs depend on the order of events more than on sizes, so even a large budget gets few
  // tokens.
  const int64_t scale = std::clamp<int64_t>(scope.elements / 32, 4, 1024);
  PrefixRecipe recipe;
  recipe.block_size =
      draw_size(choices, contract, "block_size", 1, std::min<int64_t>(scale, 256), planner_block_sizes);
  if (choices.one_in(3)) {
    recipe.text = Text::noise;
    recipe.seed = choices.seed();
  }
  if (choices.one_in(6)) recipe.period = choices.pick({recipe.block_size, 2 * recipe.block_size, int64_t{1}});

  const int64_t most_blocks = largest_size(contract.limit("blocks"));
  const int64_t prompt_blocks = choices.one_in(8) ? std::max<int64_t>(8, scale / recipe.block_size) : 3;
  const int64_t most_prompt =
      std::max<int64_t>(1, std::min(prompt_blocks * recipe.block_size + 1,
                                    (std::min(most_blocks, prompt_blocks + 2) - 1) * recipe.block_size - 1));
  const int64_t count = draw_size(choices, contract, "requests", 2, scale < 256 ? 5 : 16);
  draw_requests(choices, contract, count, most_prompt, recipe);

  HistoryDraw history(choices, recipe);
  for (int64_t left = choices.between(count + 1, 4 * count); left > 0; --left) {
    if (std::optional<HistoryStep> history_step = history.next())
      recipe.history.push_back(std::move(*history_step));
  }
  draw_pool(choices, contract, recipe);

  if (contract.rule<WriterRule>("writer") == WriterRule::own) {
    recipe.dtype = choices.pick(contract.dtypes);
    recipe.heads = draw_size(choices, contract, "heads", 1, 2);
    recipe.head_size = draw_size(choices, contract, "head_size", 1, 8);
  }
  return recipe;
}

}  // namespace warpsift::kv
