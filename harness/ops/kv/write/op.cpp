// kv.write: scatter keys and values into a paged cache.
#include "harness/op.hpp"
#include "generators/kv/write/addresses.hpp"
#include "generators/noise.hpp"
#include "harness/ops/kv/common/coverage_goals.hpp"
#include "harness/ops/kv/common/write_call.hpp"
#include "harness/run/alone.hpp"
#include "reference/kv/write/quantise.hpp"

namespace warpsift::kv {
namespace {

std::vector<ArgumentSpec> write_arguments() {
  constexpr const char* source = "dtype [tokens, heads, head_size]";
  constexpr const char* cache = "dtype [blocks, block_size, heads, head_size]";
  constexpr const char* per_token = "index [tokens]";
  constexpr const char* scale = "float32 [1] or [heads]";
  return {
      {"key", Role::input, false, source,
       "A row for each token, padding included. An MLA call does not have it."},
      {"value", Role::input, false, source,
       "A row for each token, padding included. An MLA call does not have it."},
      {"key_cache", Role::in_out, true, cache,
       "The cache of keys, which is passed unless the contract lists another form."},
      {"value_cache", Role::in_out, true, cache, "The cache of values, with the strides of `key_cache`."},
      {"kv_cache", Role::in_out, true, "dtype [blocks, 2, block_size, heads, head_size]",
       "Both caches in one tensor, with keys at `[:, 0]` and values at `[:, 1]`."},
      {"packed_key_cache", Role::in_out, true, "dtype [blocks, heads, head_size / pack, block_size, pack]",
       "A five-dimensional form of `key_cache`. Element i of a row is at `[block, head, i / pack, offset, i "
       "% pack]`."},
      {"transposed_value_cache", Role::in_out, true, "dtype [blocks, heads, head_size, block_size]",
       "The default partner of `packed_key_cache`. Element i is at `[block, head, i, offset]`."},
      {"packed_value_cache", Role::in_out, true, "dtype [blocks, heads, block_size / pack, head_size, pack]",
       "Takes the place of `transposed_value_cache`. Element i is at `[block, head, offset / pack, i, offset "
       "% pack]`."},
      {"latent", Role::input, true, "dtype [tokens, head_size]",
       "The latent part of each token, which takes the place of `key` under MLA."},
      {"rope", Role::input, true, "dtype [tokens, rope_size]",
       "The rotary part of each token, which takes the place of `value` under MLA."},
      {"latent_cache", Role::in_out, true, "dtype [blocks, block_size, head_size]",
       "The MLA cache of latents, which is passed unless the contract lists `mla_cache`."},
      {"rope_cache", Role::in_out, true, "dtype [blocks, block_size, rope_size]",
       "The MLA cache of rotary parts. It comes with `latent_cache`, and has its own strides."},
      {"mla_cache", Role::in_out, true, "dtype [blocks, block_size, head_size + rope_size]",
       "Both MLA caches in one tensor. A row holds the latent and then the rotary part."},
      {"key_scale", Role::input, true, scale,
       "A float8 cache holds `key / key_scale`, or `latent / key_scale`. A scale lies from 2^-14 to 2^14.",
       true},
      {"value_scale", Role::input, true, scale,
       "The same for `value` or `rope`. It has the length of `key_scale`.", true},
      {"scale", Role::input, true, scale, "One scale that takes the place of both.", true},
      {"slots", Role::input, true, per_token,
       "Each token's slot, `block * block_size + offset`. It is passed unless the contract lists another "
       "form of address."},
      {"block_ids", Role::input, true, per_token,
       "Each token's block. With `block_offsets`, it takes the place of `slots`."},
      {"block_offsets", Role::input, true, per_token, "Each token's offset within its block."},
      {"batch_indices", Role::input, true, per_token,
       "Each token's request. With the next three arguments, it takes the place of `slots`."},
      {"positions", Role::input, true, per_token, "Each token's position in its request."},
      {"page_ids", Role::input, true, "index [pages]", "The requests' blocks, one list after another."},
      {"page_indptr", Role::input, true, "index [requests + 1]",
       "Where each request's list begins in `page_ids`."},
      {"last_page_lengths", Role::input, true, "index [requests]",
       "How many slots of each request's last block are in use after the write."},
      {"real_tokens", Role::input, true, "int32 [1]",
       "Tokens from this one on are padding, and their addresses are garbage.", true},
      {"reserved_slot", Role::input, true, "integer",
       "The slot that is set aside for padding, or -1 if the case has none.", true},
      {"head_major", Role::input, true, "integer", "1 if the layout is `hnd`, and otherwise 0.", true},
  };
}

/// The forms in which a contract gets the addresses. Listing one array of a form asks for all of them.
struct AddressForms {
  bool split;
  bool paged;
  bool slots;

  explicit AddressForms(const Contract& contract)
      : split(contract.takes("block_ids") || contract.takes("block_offsets")),
        paged(contract.takes("batch_indices") || contract.takes("positions") || contract.takes("page_ids") ||
              contract.takes("page_indptr")),
        slots(contract.takes("slots") || (!split && !paged)) {}
};

void spell_out_forms(Contract& contract) {
  const AddressForms forms(contract);
  const bool mla = takes_mla(contract);
  const Packing packing = packing_of(contract);
  const bool joint = contract.takes(mla ? "mla_cache" : "kv_cache");
  const auto set = [&](bool passed, std::initializer_list<const char*> names) {
    for (const char* const name : names) {
      std::erase(contract.arguments, name);
      if (passed) contract.arguments.emplace_back(name);
    }
  };
  set(!mla, {"key", "value"});
  set(!mla && !joint && packing == Packing::none, {"key_cache", "value_cache"});
  set(packing != Packing::none, {"packed_key_cache"});
  set(packing == Packing::keys, {"transposed_value_cache"});
  set(mla, {"latent", "rope"});
  set(mla && !joint, {"latent_cache", "rope_cache"});
  set(takes_two_scales(contract), {"key_scale", "value_scale"});
  set(forms.slots, {"slots"});
  set(forms.split, {"block_ids", "block_offsets"});
  set(forms.paged, {"batch_indices", "positions", "page_ids", "page_indptr"});
  if (admits(contract, "nhd")) contract.layouts.emplace_back("nhd");
}

void add_addresses(const WriteRecipe& recipe, const Contract& contract, Call& call) {
  const Addresses addresses = addresses_of(recipe, recipe.blocks_before());
  const auto [split, paged, slots] = AddressForms(contract);
  if (slots) add_indices("slots", recipe.index_dtype, addresses.slots, call);
  if (split) {
    add_indices("block_ids", recipe.index_dtype, addresses.block_ids, call);
    add_indices("block_offsets", recipe.position_dtype, addresses.block_offsets, call);
  }
  if (paged) {
    add_indices("batch_indices", recipe.index_dtype, addresses.batch_indices, call);
    add_indices("positions", recipe.position_dtype, addresses.positions, call);
    add_indices("page_ids", recipe.page_dtype, addresses.page_ids, call);
    add_indices("page_indptr", recipe.indptr_dtype, addresses.page_indptr, call);
  }
  if (contract.passes("reserved_slot", recipe.reserved.has_value()))
    call.integer("reserved_slot", addresses.reserved_slot.value_or(-1));
  if (contract.takes("last_page_lengths")) {
    add_indices("last_page_lengths", recipe.indptr_dtype, addresses.last_page_lengths, call);
  }
}

Pool pool_of(const Storage& storage, const Addresses& addresses) {
  return {storage.blocks, storage.block_size, addresses.dummy_block, addresses.reserved_slot};
}

void spread_caches(const Storage& whole, Call& call) {
  for (const Half half : {Half::key, Half::value}) {
    const std::string_view name = cache_name(whole, call, half);
    const bool joint = cache_name(whole, call, Half::key) == cache_name(whole, call, Half::value);
    call.spread(name, joint ? whole.joint_cache_layout() : whole.cache_layout(half));
  }
}

/// The smallest batch that the contract allows, with contiguous sources and the same cache.
WriteRecipe smallest_batch(WriteRecipe recipe, const Contract& contract) {
  recipe.requests = {{.tokens = least_size(contract.limit("tokens"))}};
  recipe.padding = Padding::none;
  recipe.real_rows.reset();
  recipe.holes.clear();
  recipe.storage.key = recipe.storage.value = {};
  return recipe;
}

/// The rows of both halves of the cache at one slot.
std::vector<Stretch> slot_contents(const Storage& storage, const Call& call, int64_t slot) {
  std::vector<Stretch> rows;
  for (const Half half : {Half::key, Half::value}) {
    const std::string_view name = cache_name(storage, call, half);
    const CacheView cache(storage, call.after(name), half);
    for (int64_t head = 0; head < storage.heads; ++head) {
      const CacheRow place{slot / storage.block_size, slot % storage.block_size, head};
      for (int64_t element = 0; element < storage.width(half); element += cache.run())
        rows.push_back({name, cache.address(place, element), cache.run()});
    }
  }
  return rows;
}

/// The reference may allow several results in a float8 cache, so this has the `repeat` check compare its
/// bits. The block that padding tokens point to is left out.
void settle_caches(const WriteRecipe& recipe, Call& call) {
  const Addresses addresses = addresses_of(recipe);
  const bool has_sink = recipe.padding == Padding::dummy_block || recipe.padding == Padding::reserved_slot;
  const int64_t sink_block = has_sink ? addresses.page_ids.back() : -1;
  for (const Half half : {Half::key, Half::value})
    call.settle(cache_name(recipe.storage, call, half),
                [=](const Shape& index) { return index[0] != sink_block; });
}

void note_features(const WriteRecipe& recipe, Features& features) {
  const Storage& storage = recipe.storage;
  for (const std::string_view layout : storage.layouts()) features.note(layout, size_of(storage.dtype));
  const int64_t tokens = recipe.tokens();
  const int64_t real = recipe.real_row_count();
  const int64_t fill = real == tokens ? 0 : real == 0 ? 1 : 2;
  features.note("padding", 3 * static_cast<int64_t>(recipe.padding) + fill);
  features.note("holes", recipe.holes.empty() ? 0 : static_cast<int64_t>(recipe.padding));
  if (recipe.padding == Padding::reserved_slot && real < tokens)
    features.note("reserved_slot", static_cast<int64_t>(recipe.garbage));
  if (storage.is_packed()) {
    features.note_count("pack", storage.pack_size());
    features.note_count("packs", storage.heads * storage.head_size / storage.pack_size());
  }
  features.note("indices", size_of(recipe.index_dtype) + 2 * size_of(recipe.position_dtype));
  features.note("row_remainder", storage.head_size * size_of(storage.dtype) % 16);
  features.note("values", static_cast<int64_t>(storage.values));
  features.note_count("tokens", tokens);
  features.note_count("requests", std::ssize(recipe.requests));
  if (recipe.far > 0) features.note("far", recipe.far >> 31);
  features.note_count("heads", storage.heads);
  features.note_count("head_size", storage.head_size);
  features.note_count("block_size", storage.block_size);
  if (storage.is_mla()) {
    features.note("rope_remainder", storage.rope_size * size_of(storage.dtype) % 16);
    features.note_count("rope_size", storage.rope_size);
  }
  if (const Quantisation& quantisation = storage.quantisation; quantisation.cache_dtype) {
    features.note(name_of(*quantisation.cache_dtype), static_cast<int64_t>(storage.dtype));
    features.note("scales", std::min<int64_t>(std::ssize(quantisation.scales), 2) +
                                (quantisation.value_scales.empty() ? 0 : 2));
  }
}

struct WriteOp {
  using Recipe = WriteRecipe;
  static constexpr auto coverage_goals = write_coverage_goals;

  static OpSpec spec() {
    return {
        .name = "kv.write",
        .summary = "Scatters keys and values into a paged cache",
        .arguments = write_arguments(),
        .dtypes = {DType::float32, DType::float16, DType::bfloat16, DType::float8_e4m3fn, DType::float8_e5m2},
        .layouts = {"nhd", "hnd", "interleaved", "block_stride", "inner_strides", "token_stride",
                    "head_stride", "offset", "unaligned", "far"},
        .sizes = {"tokens", "heads", "head_size", "rope_size", "block_size", "blocks"},
        .height = "tokens",
        .rules = {rule_of("padding", PaddingRule::dummy_block,
                          "How an address marks a token as padding.\n"
                          "`sentinel`: its slot, block id or batch index is -1, and it is skipped. This "
                          "includes `dummy_block`.\n"
                          "`dummy_block`: it points into one block, which may then hold anything.\n"
                          "`none`: only `real_tokens`, `reserved` and `short_addresses` give padding.",
                          true)
                      .strongest_first(),
                  rule_of("reserved", ReservedRule::none,
                          "Whether padding tokens may also point at a reserved slot.\n"
                          "`untouched`: that slot must keep its bits.\n"
                          "`finite`: it may change, but not to NaN or an infinity.",
                          true)
                      .strongest_first(),
                  rule_of("short_addresses", ShortAddressRule::never,
                          "Whether the arrays of addresses may be shorter than `key`. Tokens past their end "
                          "are padding.",
                          true)
                      .strongest_first(),
                  rule_of("values", ValueRule::normal,
                          "Whether real tokens hold only normal numbers, or also NaN, infinities and "
                          "subnormals. Padding may always hold anything.",
                          true)
                      .strongest_first(),
                  rule_of("cache_dtype", CacheDTypeRule::source,
                          "The dtype of the caches. `source` is that of the keys and values, `float8` is "
                          "either float8 dtype, and `any` is any of those three.")
                      .ranked({{"any", "source"}})
                      .ranked({{"any", "float8", "float8_e4m3fn"}})
                      .ranked({{"any", "float8", "float8_e5m2"}}),
                  rule_of("scales", ScaleRule::one,
                          "Whether a scale has one element, or may also have one for each head.")
                      .strongest_first(),
                  rule_of("quotient", Quotient::approximate,
                          "How a value is divided by its scale.\n"
                          "`exact`: in one correctly rounded float32 division.\n"
                          "`approximate`: within 4 float32 roundings, which covers a product with the "
                          "reciprocal and a fast division.\n"
                          "`source_dtype`: the scale, its reciprocal and the quotient may also be rounded to "
                          "the sources' dtype, as in `(key / scale).to(float8)`.")
                      .strongest_first(),
                  rule_of("overflow", Overflow::saturate,
                          "What a quotient beyond 448 (e4m3fn) or 57,344 (e5m2) becomes: that limit with its "
                          "sign (`saturate`), or anything.")
                      .strongest_first()},
        .defaults = {.arguments = {"key_cache", "value_cache", "slots"},
                     .layouts = {"nhd"},
                     .limits = {{"tokens", {.min = 1}}}},
        .spell_out = spell_out_forms,
    };
  }

  static constexpr auto draw = draw_write;
  static constexpr auto outside = outside_write;
  static constexpr auto shrink = shrink_write;
  static constexpr auto traits = write_traits;

  static void expand(const Recipe& recipe, const Contract& contract, Call& call) {
    add_write_data(recipe.storage, recipe.tokens(), recipe.real_row_count(), recipe.garbage, contract, call);
    if (recipe.far > 0) spread_caches(recipe.whole_storage(), call);
    if (contract.repeatable && recipe.storage.quantisation.cache_dtype) settle_caches(recipe, call);
    add_addresses(recipe, contract, call);
    if (contract.passes("real_tokens", recipe.padding == Padding::count)) {
      // If the addresses mark the padding, the count covers every token, so that the kernel must heed the
      // addresses.
      const int64_t count = recipe.redirects() ? recipe.tokens() : recipe.real_row_count();
      if (contract.takes_scalar("real_tokens")) {
        call.integer("real_tokens", count);
      } else {
        add_indices("real_tokens", DType::int32, {&count, 1}, call);
      }
    }
    if (contract.takes("head_major")) call.integer("head_major", recipe.storage.order == Order::hnd ? 1 : 0);
  }

  static Verdict judge(const Recipe& recipe, const Contract& contract, const Call& call, Features& features) {
    if (features.wanted()) note_features(recipe, features);
    const Addresses addresses = addresses_of(recipe);
    const Pool pool = pool_of(recipe.storage, addresses);
    return check_cache(recipe.storage, pool, std::span(addresses.slots).first(recipe.real_row_count()),
                       contract, call);
  }

  static Verdict follow_up(const Recipe& recipe, const Contract& contract, Launcher& launcher,
                           Features& features) {
    if (!recipe.alone || !contract.batch_invariant || recipe.tokens() == 0) return Verdict::pass();
    const Storage& storage = recipe.storage;
    const Addresses addresses = addresses_of(recipe);
    const Pool pool = pool_of(storage, addresses);
    const Recipe single = smallest_batch(recipe, contract);
    const int64_t slot_alone = addresses_of(single).slots[0];
    return check_rows_alone({.real_rows = recipe.real_row_count(),
                             .carried = {source_name(storage, Half::key), source_name(storage, Half::value)},
                             .has_result = [&](int64_t token) { return pool.keeps(addresses.slots[token]); },
                             .expand = [&](Call& call) { expand(recipe, contract, call); },
                             .expand_alone = [&](int64_t, Call& call) { expand(single, contract, call); },
                             .results =
                                 [&](const Call& call, int64_t token, bool alone) {
                                   return slot_contents(storage, call,
                                                        alone ? slot_alone : addresses.slots[token]);
                                 }},
                            launcher, features);
  }

  static std::optional<int64_t> padded_height(const Recipe& recipe, const Contract& contract) {
    const bool counted_on_device = recipe.padding == Padding::count && !contract.takes_scalar("real_tokens");
    if (recipe.redirects() || counted_on_device) return recipe.tokens();
    return std::nullopt;
  }

  static Recipe at_step(Recipe recipe, const Step& step, const Contract& contract) {
    if (step.real_rows && padded_height(recipe, contract))
      recipe.real_rows = std::min(*step.real_rows, recipe.tokens());
    if (step.data != 0) {
      recipe.storage.seed = noise64(recipe.storage.seed, step.data);
      recipe.block_order = BlockOrder::shuffled;
    }
    return recipe;
  }

  static std::optional<Recipe> with_quiet_padding(Recipe recipe) {
    if (recipe.garbage == Garbage::zeros || recipe.real_row_count() == recipe.tokens()) return std::nullopt;
    recipe.garbage = Garbage::zeros;
    return recipe;
  }
};

}  // namespace
}  // namespace warpsift::kv

namespace warpsift::ops {
Op kv_write() { return make_op<kv::WriteOp>(); }
}  // namespace warpsift::ops
