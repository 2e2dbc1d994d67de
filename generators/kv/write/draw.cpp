// Draws cases of kv.write.
#include <algorithm>
#include <numeric>

#include "generators/far.hpp"
#include "generators/kv/write/recipe.hpp"
#include "generators/noise.hpp"

namespace warpsift::kv {
namespace {

// KV heads and head sizes of Llama, Qwen, Mistral, Gemma, Phi and Falcon, whole and split across GPUs.
constexpr std::array<int64_t, 9> typical_heads{1, 2, 4, 5, 8, 10, 16, 32, 40};
constexpr std::array<int64_t, 8> typical_head_sizes{64, 80, 96, 112, 128, 192, 256, 512};
constexpr std::array<int64_t, 7> typical_block_sizes{1, 8, 16, 32, 64, 128, 256};
// The two parts of the MLA caches of DeepSeek, Kimi and MiniCPM.
constexpr std::array<int64_t, 2> typical_latent_sizes{256, 512};
constexpr std::array<int64_t, 2> typical_rope_sizes{32, 64};

/// A quotient that is at least 1 and at most `most`.
int64_t share(int64_t total, int64_t parts, int64_t most) {
  return std::clamp<int64_t>(total / parts, 1, most);
}

/// The elements that one token adds to the largest tensor.
int64_t slot_elements(const Storage& storage) {
  return storage.heads * storage.head_size + storage.rope_size;
}

/// Draws a size that is a multiple of `step`, if its limit allows one.
int64_t draw_multiple(Choices& choices, const Contract& contract, const std::string& name, int64_t step,
                      int64_t most, std::span<const int64_t> real_sizes) {
  if (step == 1) return draw_size(choices, contract, name, 1, most, real_sizes);
  Limit limit = contract.limit(name);
  limit.multiple_of = std::lcm(limit.multiple_of, step);
  std::erase_if(limit.values, [&](int64_t size) { return size % step != 0; });
  const Contract narrowed{.limits = {{name, limit}}, .recompiles_on = contract.recompiles_on};
  return std::max(step, draw_size(choices, narrowed, name, step, std::max(most, 2 * step), real_sizes));
}

void draw_packing(Choices& choices, const Contract& contract, Storage& storage) {
  storage.packing = packing_of(contract);
  if (!storage.is_packed() || !admits(contract, "unaligned") || !choices.one_in(4)) return;
  storage.pack = choices.pick({1, 2, 3, 4, 8, 16, 32});
}

void draw_sizes(Choices& choices, const Scope& scope, Storage& storage) {
  const Contract& contract = scope.contract;
  const int64_t widest = share(scope.elements, 4, 1040);
  if (takes_mla(contract)) {
    storage.head_size = draw_size(choices, contract, "head_size", 1, widest, typical_latent_sizes);
    storage.rope_size = draw_size(choices, contract, "rope_size", 1, widest, typical_rope_sizes);
  } else {
    storage.head_size =
        draw_multiple(choices, contract, "head_size", storage.head_step(), widest, typical_head_sizes);
    storage.heads = draw_size(choices, contract, "heads", 1,
                              share(scope.elements, 4 * storage.head_size, 136), typical_heads);
  }
  // Even when the contract's smallest row spends the whole budget, there must be several slots to tell apart.
  const int64_t most = std::max<int64_t>(4, share(scope.elements, 4 * slot_elements(storage), 520));
  storage.block_size =
      draw_multiple(choices, contract, "block_size", storage.block_step(), most, typical_block_sizes);
}

/// Draws a number of unused elements. It is mostly 0, and otherwise a few 16-byte vectors, `natural` rounded
/// up to whole vectors, or a few elements.
int64_t draw_gap(Choices& choices, const Contract& contract, DType dtype, std::string_view layout,
                 int64_t natural) {
  if (!admits(contract, layout) || !choices.one_in(4)) return 0;
  const int64_t vector = 16 / size_of(dtype);
  const int kind = choices.weighted({2, 1, admits(contract, "unaligned") ? 1 : 0});
  if (kind == 0) return vector * choices.between(1, 3);
  return kind == 1 ? (natural + vector - 1) / vector * vector : choices.between(1, vector + 1);
}

void draw_layout(Choices& choices, const Contract& contract, Storage& storage) {
  if (admits(contract, "hnd") && (!admits(contract, "nhd") || choices.one_in(2))) storage.order = Order::hnd;
  storage.interleaved = admits(contract, "interleaved") && choices.one_in(3);
  // Fast paths need everything dense at once, which independent draws would seldom give.
  if (!choices.one_in(2)) return;

  const int64_t row = storage.heads * storage.head_size;
  const auto draw_spacing = [&](DType dtype, std::string_view outer, std::string_view inner) {
    Spacing spacing;
    spacing.offset = draw_gap(choices, contract, dtype, "offset", row);
    spacing.gap = draw_gap(choices, contract, dtype, outer, 2 * row);
    spacing.head_gap = draw_gap(choices, contract, dtype, inner, storage.head_size);
    return spacing;
  };
  storage.cache = draw_spacing(storage.cache_dtype(), "block_stride", "inner_strides");
  storage.key = draw_spacing(storage.dtype, "token_stride", "head_stride");
  storage.value =
      choices.one_in(2) ? draw_spacing(storage.dtype, "token_stride", "head_stride") : storage.key;
  if (storage.is_mla()) storage.key.head_gap = storage.value.head_gap = 0;
}

Padding draw_padding(Choices& choices, const Contract& contract) {
  std::vector<Padding> options{Padding::none};
  for (const Padding padding : {Padding::sentinel, Padding::dummy_block, Padding::count,
                                Padding::short_addresses, Padding::reserved_slot}) {
    if (admits(contract, padding)) options.push_back(padding);
  }
  return choices.pick(options);
}

/// Reserves slot 0 for padding, or no slot. `draw_write` may move it once the size of the cache is known.
void draw_reservation(Choices& choices, const Contract& contract, WriteRecipe& recipe) {
  if (!admits(contract, Padding::reserved_slot)) return;
  if (recipe.padding == Padding::reserved_slot || reserves_slot_zero(contract) || choices.one_in(2))
    recipe.reserved = 0;
}

int64_t draw_tokens(Choices& choices, const Contract& contract, bool padded, int64_t most) {
  if (contract.limit("tokens").allows(0) && choices.one_in(40)) return 0;
  return padded ? draw_graph_height(choices, contract, "tokens", most)
                : draw_size(choices, contract, "tokens", 1, most);
}

/// Splits the batch among `count` requests. They are decodes, prompts, chunks that begin inside a block, and
/// requests with no new token.
std::vector<Append> draw_requests(Choices& choices, int64_t count, int64_t tokens, int64_t block_size) {
  std::vector<Append> requests(count);
  for (int64_t i = 0; i < count; ++i) {
    Append& request = requests[i];
    const int64_t fair = share(2 * tokens, count - i, std::max<int64_t>(tokens, 1));
    const int kind = choices.weighted({4, 4, 1});
    const int64_t wanted = kind == 0 ? 1 : kind == 1 ? choices.between(1, fair) : 0;
    request.tokens = i + 1 == count ? tokens : std::min(wanted, tokens);
    tokens -= request.tokens;
    request.cached = choices.one_in(2) ? choices.between(0, 2 * block_size) : 0;
    if (request.cached + request.tokens == 0) request.cached = 1;
  }
  return requests;
}

void draw_batch(Choices& choices, const Scope& scope, WriteRecipe& recipe) {
  const Contract& contract = scope.contract;
  Storage& storage = recipe.storage;
  const Limit& limit = contract.limit("blocks");
  const int64_t slots = std::max<int64_t>(8, share(scope.elements, slot_elements(storage), 1 << 16));
  const int64_t unreserved = std::max<int64_t>(1, largest_size(limit) - (recipe.reserved ? 1 : 0));
  const int64_t room = std::min(std::max<int64_t>(4, slots / storage.block_size), unreserved);
  if (room < 2 && recipe.padding == Padding::dummy_block) recipe.padding = Padding::none;

  const int64_t most_tokens = std::min(slots, std::max<int64_t>(1, room - 1) * storage.block_size);
  const int64_t tokens = draw_tokens(choices, contract, recipe.padding != Padding::none, most_tokens);
  const int64_t count = choices.spread(1, std::min({tokens + 1, room, int64_t{512}}));
  // A long list comes from a seed, so that it costs the fuzzer few bytes.
  SeededChoices seeded(count > 4 ? choices.seed() : 0);
  recipe.requests = draw_requests(count > 4 ? seeded : choices, count, tokens, storage.block_size);
  if (recipe.blocks_needed() > largest_size(limit)) recipe.requests = {{.tokens = tokens}};

  const int64_t step = limit.multiple_of;
  const int64_t needed = std::max<int64_t>(1, (recipe.blocks_needed() + step - 1) / step * step);
  if (contains(contract.recompiles_on, "blocks") || !limit.values.empty()) {
    storage.blocks = draw_size(choices, contract, "blocks", needed, std::max(16 * needed, room));
    if (storage.blocks < needed) storage.blocks = needed;
  } else {
    storage.blocks = draw_size(choices, contract, "blocks", needed, std::max(needed + 2, room));
  }
}

void draw_real_tokens(Choices& choices, const Contract& contract, WriteRecipe& recipe) {
  const int64_t tokens = recipe.tokens();
  recipe.real_rows = draw_real_count(choices, tokens);
  if (recipe.padding == Padding::short_addresses && !contract.limit("tokens").allows(*recipe.real_rows)) {
    recipe.real_rows = tokens;
  }
  recipe.garbage = static_cast<Garbage>(choices.weighted({1, 1, 2, 1}));
  if (recipe.redirects() && tokens > 0 && choices.one_in(3)) {
    recipe.holes.resize(choices.between(1, 3));
    for (int64_t& hole : recipe.holes) hole = choices.between(0, tokens - 1);
  }
}

}  // namespace

WriteRecipe draw_write(Choices& choices, const Scope& scope) {
  const Contract& contract = scope.contract;
  WriteRecipe recipe;
  Storage& storage = recipe.storage;
  storage.dtype = choices.pick(contract.dtypes);
  recipe.index_dtype = choices.pick(contract.index_dtypes);
  for (const auto which : std::span(each_index_dtype).subspan(1))
    recipe.*which = choices.one_in(3) ? choices.pick(contract.index_dtypes) : recipe.index_dtype;
  storage.quantisation.cache_dtype = draw_cache_dtype(choices, contract, storage.dtype);
  draw_packing(choices, contract, storage);
  draw_sizes(choices, scope, storage);
  draw_cache_scales(choices, contract, storage.heads, storage.quantisation);
  draw_layout(choices, contract, storage);

  recipe.padding = draw_padding(choices, contract);
  draw_reservation(choices, contract, recipe);
  draw_batch(choices, scope, recipe);
  if (recipe.reserved && !reserves_slot_zero(contract) && choices.one_in(2))
    recipe.reserved = choices.between(0, storage.blocks * storage.block_size - 1);
  if (recipe.padding != Padding::none) draw_real_tokens(choices, contract, recipe);
  recipe.block_order = static_cast<BlockOrder>(choices.weighted({1, 1, 4}));

  const bool any_bits = contract.rule<ValueRule>("values") == ValueRule::any_bits;
  const bool quantised = storage.quantisation.cache_dtype.has_value();
  storage.values = static_cast<Values>(choices.weighted({1, 6, any_bits ? 3 : 0, quantised ? 8 : 0}));
  storage.seed = choices.seed();
  if (!contains(contract.recompiles_on, "blocks"))
    draw_far(choices, scope, recipe.far, [&] { return !outside_write(recipe, contract); });
  recipe.alone = draw_alone(choices, contract);
  return recipe;
}

}  // namespace warpsift::kv
