#include "generators/kv/prefix/recipe.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "generators/call_form.hpp"
#include "generators/noise.hpp"

namespace warpsift::kv {
namespace {

constexpr int64_t most_requests = 64;
constexpr int64_t most_steps = 1024;
constexpr int64_t most_prompt = 1 << 15;
constexpr int64_t most_label = 1 << 20;

std::optional<std::string> outside_identity(const Request& request, const Contract& contract) {
  if (request.lora != 0 && !contract.takes("lora")) return "it has a LoRA adapter";
  if (request.lora_name && !contract.takes("lora_name")) return "it names a LoRA adapter";
  if (request.salt != 0 && !contract.takes("salt")) return "it has a cache salt";
  if (!request.images.empty() && !contract.takes("images")) return "it has images";
  return std::nullopt;
}

void add_identity_traits(const PrefixRecipe& recipe, Traits& traits) {
  for (const Request& request : recipe.requests) {
    if (request.lora != 0) traits.emplace("lora");
    if (request.salt != 0) traits.emplace("salt");
    if (!recipe.images_of(request).empty()) traits.emplace("image");
    for (const Request& other : recipe.requests) {
      if (request.lora != other.lora && request.name_of_lora() == other.name_of_lora())
        traits.emplace("shared_lora_name");
    }
  }
}

}  // namespace

void Edit::fields(Field& field) {
  field.required("at", at);
  field.required("add", add);
  field.check_range("at", at, 0, most_prompt + most_steps);
  field.check_range("add", add, -vocabulary, vocabulary);
}

void Image::fields(Field& field) {
  field.required("id", id);
  field.required("at", at);
  field.check_range("id", id, 1, most_label);
  field.check_range("at", at, 0, most_prompt);
}

void Request::fields(Field& field) {
  field.required("prompt", prompt);
  field.optional("branch", branch);
  field.optional("fork", fork);
  field.optional("edits", edits);
  field.optional("lora", lora);
  field.optional("lora_name", lora_name);
  field.optional("salt", salt);
  field.optional("images", images);
  field.check_range("prompt", prompt, 1, most_prompt);
  field.check_range("lora", lora, 0, most_label);
  if (lora_name) field.check_range("lora_name", *lora_name, 1, most_label);
  field.check(!lora_name || lora != 0, "lora_name", "needs a \"lora\"");
  field.check_range("salt", salt, 0, most_label);
  field.check(images.size() <= 64, "images", "may hold at most 64");
  field.check_range("branch", branch, 0, most_requests);
  field.check_range("fork", fork, 0, most_prompt + most_steps);
}

void Chunk::fields(Field& field) {
  field.required("request", request);
  field.optional("tokens", tokens);
  if (tokens) field.check_range("tokens", *tokens, 1, most_prompt);
}

void HistoryStep::fields(Field& field) {
  field.optional("run", run);
  field.optional("finish", finish);
  field.check(run.empty() == finish.has_value(), "run", "a step has either \"run\" or \"finish\"");
  for (const Chunk& chunk : run) {
    field.check(std::ranges::count(run, chunk.request, &Chunk::request) == 1, "run", "names a request twice");
  }
}

void PrefixRecipe::fields(Field& field) {
  field.required("block_size", block_size);
  field.optional("blocks", blocks);
  field.optional("text", text);
  field.optional("seed", seed);
  field.optional("period", period);
  field.optional("image_length", image_length, 1);
  field.required("requests", requests);
  field.required("history", history);
  bind_value_dtype(field, dtype);
  field.optional("heads", heads, 1);
  field.optional("head_size", head_size, 1);

  field.check_range("block_size", block_size, 1, 1 << 12);
  field.check_range("heads", heads, 1, 1 << 10);
  field.check_range("head_size", head_size, 1, 1 << 12);
  field.check_range("image_length", image_length, 1, most_prompt);
  if (period) field.check_range("period", *period, 1, most_prompt);
  field.check(!requests.empty() && requests.size() <= most_requests, "requests",
              "must hold 1 to 64 requests");
  field.check(history.size() <= most_steps, "history", "may hold at most 1024 steps");
  for (const HistoryStep& history_step : history) {
    const auto known = [&](int64_t request) { return request >= 0 && request < std::ssize(requests); };
    field.check(known(history_step.finish.value_or(0)) &&
                    std::ranges::all_of(history_step.run, known, &Chunk::request),
                "history", "names a request that \"requests\" lacks");
  }
  if (blocks) field.check_range("blocks", *blocks, fewest_blocks(), 1 << 20);
  const int64_t slots = std::max(blocks.value_or(0), ample_blocks()) * block_size;
  field.check(slots <= 1 << 22 && slots * heads * head_size <= 1 << 26, "blocks",
              "the pool and the requests may each fill at most 2^22 slots and 2^26 elements");
}

std::vector<int64_t> PrefixRecipe::tokens_of(const Request& request) const {
  std::vector<int64_t> tokens(length_of(request));
  for (int64_t position = 0; position < std::ssize(tokens); ++position) {
    const int64_t branch = position >= request.fork ? request.branch : 0;
    const int64_t index = period ? position % *period : position;
    tokens[position] = text == Text::counting
                           ? 1000 * (branch + 1) + index
                           : static_cast<int64_t>(noise64(noise64(seed, branch), index) % vocabulary);
  }
  for (const Edit& edit : request.edits) {
    if (edit.at < std::ssize(tokens))
      tokens[edit.at] = (tokens[edit.at] + edit.add + vocabulary) % vocabulary;
  }
  return tokens;
}

std::vector<Image> PrefixRecipe::images_of(const Request& request) const {
  std::vector<Image> images;
  for (const Image& image : request.images) {
    const bool overlaps = !images.empty() && image.at < images.back().at + image_length;
    if (!overlaps && image.at + image_length <= request.prompt) images.push_back(image);
  }
  return images;
}

int64_t PrefixRecipe::fewest_blocks() const {
  return std::ranges::max(requests, {}, &Request::prompt).prompt / block_size + 2;
}

int64_t PrefixRecipe::ample_blocks() const {
  int64_t sum = 1;
  for (const Request& request : requests) sum += (length_of(request) + block_size - 1) / block_size;
  return sum;
}

int64_t PrefixRecipe::pool_blocks(const Contract& contract) const {
  return blocks.value_or(std::max(ample_blocks(), contract.limit("blocks").min));
}

bool takes_lora_names(const Contract& contract) {
  return contract.takes("lora") && contract.takes("lora_name");
}

std::optional<std::string> outside_prefix(const PrefixRecipe& recipe, const Contract& contract) {
  for (const Request& request : recipe.requests) {
    if (auto why = outside_identity(request, contract)) return why;
    if (auto why = size_outside(contract, {{"prompt_length", request.prompt}})) return why;
  }
  int64_t elements = recipe.pool_blocks(contract) * recipe.block_size;
  if (contract.rule<WriterRule>("writer") == WriterRule::own) {
    elements *= recipe.heads * recipe.head_size * (contract.takes("kv_cache") ? 2 : 1);
    if (!contains(contract.dtypes, recipe.dtype))
      return fmt::format("it has dtype {}", name_of(recipe.dtype));
    if (auto why = size_outside(contract, {{"heads", recipe.heads}, {"head_size", recipe.head_size}}))
      return why;
  }
  return size_outside(contract, {{"block_size", recipe.block_size},
                                 {"blocks", recipe.pool_blocks(contract)},
                                 {"requests", std::ssize(recipe.requests)},
                                 {"elements", elements}});
}

Traits prefix_traits(const PrefixRecipe& recipe, const Contract& contract) {
  Traits traits;
  for (const Request& request : recipe.requests) {
    if (request.branch != 0 || !request.edits.empty() || recipe.period) traits.emplace("varied_text");
  }
  for (const HistoryStep& history_step : recipe.history) {
    if (history_step.finish) traits.emplace("finish");
    if (history_step.run.size() > 1) traits.emplace("batched");
  }
  // The traits above are only different ways to fill a small pool, so they would split one bug into several
  // findings.
  if (recipe.pool_blocks(contract) < recipe.ample_blocks()) traits = {"small_pool"};
  add_identity_traits(recipe, traits);
  if (contract.rule<WriterRule>("writer") == WriterRule::own && recipe.dtype != contract.dtypes.front()) {
    traits.emplace(name_of(recipe.dtype));
  }
  return traits;
}

}  // namespace warpsift::kv
