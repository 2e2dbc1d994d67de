// Shrinks cases of kv.prefix.
#include <algorithm>

#include "generators/kv/prefix/identities.hpp"
#include "generators/kv/prefix/recipe.hpp"
#include "generators/shrink_fields.hpp"

namespace warpsift::kv {
namespace {

using PrefixSearch = Shrinking<PrefixRecipe>;

/// Removes requests and every mention of them, and renumbers the rest.
void erase_requests(PrefixRecipe& recipe, int64_t first, int64_t count) {
  erase_run(recipe.requests, first, count);
  const auto gone = [&](int64_t request) { return request >= first && request < first + count; };
  const auto renumber = [&](int64_t& request) { request -= request >= first ? count : 0; };
  for (HistoryStep& history_step : recipe.history) {
    std::erase_if(history_step.run, [&](const Chunk& chunk) { return gone(chunk.request); });
    for (Chunk& chunk : history_step.run) renumber(chunk.request);
    if (history_step.finish && gone(*history_step.finish)) history_step.finish.reset();
    if (history_step.finish) renumber(*history_step.finish);
  }
  std::erase_if(recipe.history, [](const HistoryStep& history_step) {
    return history_step.run.empty() && !history_step.finish;
  });
}

/// Passes every position in the recipe through `move`, so that prompts, chunks and edits keep their relation.
template <class Move>
void move_positions(PrefixRecipe& recipe, Move move) {
  std::vector<int64_t> old_done(recipe.requests.size());
  std::vector<int64_t> new_done(recipe.requests.size());
  for (HistoryStep& history_step : recipe.history) {
    for (Chunk& chunk : history_step.run) {
      if (!chunk.tokens) continue;
      old_done[chunk.request] += *chunk.tokens;
      chunk.tokens = std::max<int64_t>(1, move(old_done[chunk.request]) - new_done[chunk.request]);
      new_done[chunk.request] += *chunk.tokens;
    }
  }
  for (Request& request : recipe.requests) {
    request.prompt = std::max<int64_t>(1, move(request.prompt));
    request.fork = move(request.fork);
    for (Edit& edit : request.edits) edit.at = move(edit.at);
    for (Image& image : request.images) image.at = move(image.at);
  }
}

/// Changes the block size. Each position stays in its block, at the same distance from the nearer end if it
/// can.
void resize_blocks(PrefixRecipe& recipe, int64_t size) {
  const int64_t old_size = std::exchange(recipe.block_size, size);
  const auto move = [&](int64_t position) {
    const int64_t offset = position % old_size;
    const int64_t moved = 2 * offset <= old_size ? std::min(offset, size / 2)
                                                 : size - std::min(old_size - offset, (size + 1) / 2);
    return position / old_size * size + moved;
  };
  move_positions(recipe, move);
  recipe.image_length = std::max<int64_t>(1, move(recipe.image_length));
  if (recipe.period) recipe.period = std::max<int64_t>(1, move(*recipe.period));
}

void make_texts_equal(PrefixSearch& search) {
  search.attempt([](PrefixRecipe& recipe) {
    for (Request& request : recipe.requests) {
      request.branch = request.fork = 0;
      request.edits.clear();
    }
  });
  for (std::size_t i = 0; i < search.best().requests.size(); ++i)
    search.attempt([&](PrefixRecipe& recipe) { recipe.requests[i].branch = recipe.requests[i].fork = 0; });
}

/// Splits each batch into one step for each of its requests.
void split_batches(PrefixSearch& search) {
  for (std::size_t i = search.best().history.size(); i-- > 0;) {
    if (search.best().history[i].run.size() < 2) continue;
    search.attempt([&](PrefixRecipe& recipe) {
      const std::vector<Chunk> chunks = recipe.history[i].run;
      auto place = recipe.history.erase(recipe.history.begin() + static_cast<std::ptrdiff_t>(i));
      for (const Chunk& chunk : chunks) place = recipe.history.insert(place, HistoryStep{{chunk}}) + 1;
    });
  }
}

/// Removes a step that has one chunk, and adds its tokens to the request's next chunk.
void merge_into_next(PrefixRecipe& recipe, int64_t step) {
  const Chunk first = recipe.history[step].run.front();
  erase_run(recipe.history, step, 1);
  for (HistoryStep& history_step : std::span(recipe.history).subspan(step)) {
    const auto next = std::ranges::find(history_step.run, first.request, &Chunk::request);
    if (next == history_step.run.end()) continue;
    if (next->tokens) *next->tokens += *first.tokens;
    return;
  }
}

void merge_chunks(PrefixSearch& search) {
  for (int64_t i = std::ssize(search.best().history); i-- > 0;) {
    const std::vector<Chunk>& chunks = search.best().history[i].run;
    if (chunks.size() == 1 && chunks.front().tokens)
      search.attempt([&](PrefixRecipe& recipe) { merge_into_next(recipe, i); });
  }
}

void shrink_sizes(PrefixSearch& search) {
  search.lower(search.best().block_size, 1, resize_blocks);
  // Cuts one block out of every request.
  const int64_t size = search.best().block_size;
  for (int64_t block = std::min<int64_t>(search.best().fewest_blocks() - 2, 8); block-- > 0;) {
    search.attempt([&](PrefixRecipe& recipe) {
      move_positions(
          recipe, [&](int64_t position) { return position - std::clamp(position - block * size, {}, size); });
    });
  }
}

/// A smaller history may fail only in a pool that shrinks with it.
void shrink_with_pool(PrefixSearch& search) {
  if (!search.best().blocks) return;
  search.drop(std::ssize(search.best().requests), [](PrefixRecipe& recipe, int64_t first, int64_t count) {
    erase_requests(recipe, first, count);
    if (!recipe.requests.empty()) recipe.blocks = recipe.fewest_blocks();
  });
  const int64_t longest = std::ranges::max(search.best().requests, {}, &Request::prompt).prompt;
  search.lower(longest, 1, [](PrefixRecipe& recipe, int64_t most) {
    for (Request& request : recipe.requests) request.prompt = std::min(request.prompt, most);
    recipe.blocks = recipe.fewest_blocks();
  });
}

}  // namespace

void shrink_prefix(PrefixSearch& search, const Contract& contract) {
  search.attempt([](PrefixRecipe& recipe) { recipe.blocks.reset(); });
  search.drop(std::ssize(search.best().requests), erase_requests);
  search.drop(std::ssize(search.best().history), [](PrefixRecipe& recipe, int64_t first, int64_t count) {
    erase_run(recipe.history, first, count);
  });
  shrink_identities(search);
  make_texts_equal(search);
  split_batches(search);
  merge_chunks(search);
  shrink_sizes(search);
  // Labels matter only by being equal to others or not, so they are not lowered one at a time.
  shrink_fields(
      search, contract,
      {.kept = {"block_size", "dtype", "finish", "lora", "lora_name", "salt", "id", "add", "branch"}});
  shrink_with_pool(search);
  search.attempt([&](PrefixRecipe& recipe) { recipe.dtype = contract.dtypes.front(); });
}

}  // namespace warpsift::kv
