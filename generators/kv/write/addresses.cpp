#include "generators/kv/write/addresses.hpp"

#include <algorithm>
#include <numeric>

#include "generators/noise.hpp"

namespace warpsift::kv {
namespace {

/// Noise streams of the recipe's seed. Streams 0 to 3 give the keys, the values and the cache's contents.
constexpr uint64_t block_order_stream = 4;
constexpr uint64_t garbage_stream = 5;

/// The blocks of the requests and the dummy block, in the order in which they are handed out.
std::vector<int64_t> placed_blocks(const WriteRecipe& recipe) {
  std::vector<int64_t> blocks(recipe.storage.blocks);
  std::iota(blocks.begin(), blocks.end(), 0);
  if (recipe.block_order == BlockOrder::descending) std::ranges::reverse(blocks);
  if (recipe.reserved) std::erase(blocks, *recipe.reserved / recipe.storage.block_size);
  const int64_t needed = recipe.blocks_needed() - (recipe.reserved ? 1 : 0);
  if (recipe.block_order == BlockOrder::shuffled) {
    const uint64_t key = noise64(recipe.storage.seed, block_order_stream);
    for (int64_t i = 0; i < needed; ++i)
      std::swap(blocks[i], blocks[i + noise64(key, i) % (blocks.size() - i)]);
  }
  blocks.resize(needed);
  return blocks;
}

auto per_token(Addresses& addresses) {
  return std::array{&addresses.slots, &addresses.block_ids, &addresses.block_offsets,
                    &addresses.batch_indices, &addresses.positions};
}

void append_request(Addresses& addresses, const Append& request, int64_t block_size) {
  const int64_t first_page = addresses.page_indptr.back();
  const int64_t length = request.cached + request.tokens;
  for (int64_t position = request.cached; position < length; ++position) {
    const int64_t block = addresses.page_ids[first_page + position / block_size];
    addresses.slots.push_back(block * block_size + position % block_size);
    addresses.block_ids.push_back(block);
    addresses.block_offsets.push_back(position % block_size);
    addresses.batch_indices.push_back(std::ssize(addresses.last_page_lengths));
    addresses.positions.push_back(position);
  }
  addresses.page_indptr.push_back(first_page + (length + block_size - 1) / block_size);
  addresses.last_page_lengths.push_back(length == 0 ? 0 : (length - 1) % block_size + 1);
}

/// Marks a token as padding. It goes to the slot `sink`, which belongs to the last request, or gets the
/// address -1 if there is no such slot.
void leave_out(Addresses& addresses, int64_t token, std::optional<int64_t> sink, int64_t block_size) {
  addresses.slots[token] = sink.value_or(-1);
  addresses.block_ids[token] = sink ? *sink / block_size : -1;
  addresses.batch_indices[token] = sink ? std::ssize(addresses.last_page_lengths) - 1 : -1;
  addresses.block_offsets[token] = addresses.positions[token] = sink.value_or(0) % block_size;
}

void scramble(Addresses& addresses, int64_t token, uint64_t noise) {
  constexpr std::array<int64_t, 4> far{-1, INT32_MAX, INT32_MIN, 1 << 24};
  for (std::vector<int64_t>* array : per_token(addresses)) {
    (*array)[token] = noise % 2 == 0 ? far[noise / 2 % far.size()] : (*array)[noise / 2 % (token + 1)];
  }
}

}  // namespace

Addresses addresses_of(const WriteRecipe& recipe, int64_t first_block) {
  const int64_t block_size = recipe.storage.block_size;
  const int64_t tokens = recipe.tokens();
  const int64_t real = recipe.real_row_count();

  Addresses addresses{.page_ids = placed_blocks(recipe), .page_indptr = {0}};
  for (int64_t& block : addresses.page_ids) block += first_block;
  for (std::vector<int64_t>* array : per_token(addresses)) array->reserve(tokens);
  for (const Append& request : recipe.requests) append_request(addresses, request, block_size);
  if (recipe.reserved) addresses.reserved_slot = first_block * block_size + *recipe.reserved;

  std::optional<int64_t> sink;
  if (recipe.padding == Padding::dummy_block) {
    addresses.dummy_block = addresses.page_ids.back();
    sink = *addresses.dummy_block * block_size;
  } else if (recipe.padding == Padding::reserved_slot && addresses.reserved_slot) {
    sink = addresses.reserved_slot;
    addresses.page_ids.push_back(*sink / block_size);
  }
  if (sink) append_request(addresses, {.cached = *sink % block_size + 1, .tokens = 0}, block_size);

  if (recipe.redirects()) {
    for (const int64_t hole : recipe.holes) leave_out(addresses, hole, sink, block_size);
    for (int64_t token = real; token < tokens; ++token) leave_out(addresses, token, sink, block_size);
  } else if (recipe.padding == Padding::short_addresses) {
    for (std::vector<int64_t>* array : per_token(addresses)) array->resize(real);
  } else if (recipe.garbage == Garbage::wild) {
    const uint64_t key = noise64(recipe.storage.seed, garbage_stream);
    for (int64_t token = real; token < tokens; ++token) scramble(addresses, token, noise64(key, token));
  }
  return addresses;
}

}  // namespace warpsift::kv
