#include "generators/kv/common/storage.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace warpsift::kv {
namespace {

Layout mla_cache_layout(const Storage& storage, int64_t width) {
  const int64_t row = width + storage.cache.head_gap;
  return {storage.cache_dtype(),
          {storage.blocks, storage.block_size, width},
          {storage.block_size * row + storage.cache.gap, row, 1},
          storage.cache.offset};
}

Layout packed_cache_layout(const Storage& storage, Half half) {
  const int64_t pack = storage.pack_size();
  Shape shape{storage.blocks, storage.heads, storage.head_size, storage.block_size};
  if (half == Half::key) {
    shape = {storage.blocks, storage.heads, storage.head_size / pack, storage.block_size, pack};
  } else if (storage.packing == Packing::both) {
    shape = {storage.blocks, storage.heads, storage.block_size / pack, storage.head_size, pack};
  }
  Layout layout = Layout::dense(storage.cache_dtype(), shape);
  layout.strides[1] += storage.cache.head_gap;
  const int64_t block = storage.heads * layout.strides[1] + storage.cache.gap;
  layout.strides[0] = storage.interleaved ? 2 * block : block;
  layout.offset = storage.cache.offset + (storage.interleaved && half == Half::value ? block : 0);
  return layout;
}

bool is_aligned(const Spacing& spacing, DType dtype) {
  return (spacing.offset | spacing.gap | spacing.head_gap) * size_of(dtype) % 16 == 0;
}

}  // namespace

void Spacing::fields(Field& field) {
  field.optional("offset", offset);
  field.optional("gap", gap);
  field.optional("head_gap", head_gap);
  field.check_range("offset", offset, 0, 1 << 20);
  field.check_range("gap", gap, 0, 1 << 24);
  field.check_range("head_gap", head_gap, 0, 1 << 16);
}

void Storage::fields(Field& field) {
  field.optional("dtype", dtype, DType::float32);
  field.check_choice(
      "dtype", name_of(dtype),
      std::array<std::string_view, 5>{"float32", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"});
  field.required("blocks", blocks);
  field.required("block_size", block_size);
  field.required("heads", heads);
  field.required("head_size", head_size);
  field.optional("rope_size", rope_size);
  field.optional("packing", packing);
  field.optional("pack", pack);
  field.optional("order", order);
  field.optional("interleaved", interleaved);
  field.optional("cache", cache);
  field.optional("key", key);
  field.optional("value", value);
  field.optional("values", values);
  field.optional("seed", seed);
  field.optional("numbers", numbers);
  quantisation.fields(field, dtype, heads);

  field.check_range("blocks", blocks, 1, 1 << 20);
  field.check_range("block_size", block_size, 1, 1 << 12);
  field.check_range("heads", heads, 1, 1 << 10);
  field.check_range("head_size", head_size, 1, 1 << 12);
  field.check_range("rope_size", rope_size, 0, 1 << 12);
  field.check(!is_mla() || heads == 1, "heads", "must be 1 with a \"rope_size\"");
  field.check(!is_mla() || key.head_gap + value.head_gap == 0, "rope_size",
              "allows no \"head_gap\" in \"key\" or \"value\"");
  if (pack) field.check_range("pack", *pack, 1, 1 << 12);
  field.check(is_packed() || !pack, "pack", "needs a \"packing\"");
  field.check(!is_packed() || !is_mla(), "packing", "must be left out with a \"rope_size\"");
  field.check(head_size % head_step() == 0, "head_size", "must be a whole number of packs");
  field.check(block_size % block_step() == 0, "block_size", "must be a whole number of packs");
  field.check(std::ssize(numbers) <= most_numbers, "numbers", "must hold at most 4096");
  field.check(quantisation.cache_dtype || numbers.empty(), "numbers", "need a \"cache_dtype\"");
  field.check(quantisation.cache_dtype || values != Values::float8_edges, "values",
              "\"float8_edges\" need a \"cache_dtype\"");
  field.check(blocks * block_size <= 1 << 24, "blocks", "the cache may have at most 2^24 slots");
  field.check(joint_cache_layout().storage_bytes() <= most_elements * size_of(cache_dtype()), "blocks",
              "the cache may span at most 2^28 elements");
}

void Storage::set_cache_dtype(std::optional<DType> float8) {
  quantisation.cache_dtype = float8;
  if (float8) return;
  quantisation = {};
  numbers.clear();
  if (values == Values::float8_edges) values = Values::noise;
}

void Storage::fit_packs() {
  head_size = (head_size + head_step() - 1) / head_step() * head_step();
  block_size = (block_size + block_step() - 1) / block_step() * block_step();
}

Layout Storage::source_layout(Half half, int64_t tokens) const {
  const Spacing& spacing = half == Half::key ? key : value;
  if (is_mla()) return {dtype, {tokens, width(half)}, {width(half) + spacing.gap, 1}, spacing.offset};
  const int64_t row = head_size + spacing.head_gap;
  return {dtype, {tokens, heads, head_size}, {heads * row + spacing.gap, row, 1}, spacing.offset};
}

Layout Storage::joint_cache_layout() const {
  if (is_mla()) return mla_cache_layout(*this, head_size + rope_size);
  const int64_t row = head_size + cache.head_gap;
  const int64_t block = block_size * heads * row + cache.gap;
  const bool nhd = order == Order::nhd;
  return {cache_dtype(),
          {blocks, 2, block_size, heads, head_size},
          {interleaved ? 2 * block : block, interleaved ? block : blocks * block, nhd ? heads * row : row,
           nhd ? row : block_size * row, 1},
          cache.offset};
}

Layout Storage::cache_layout(Half half) const {
  if (is_packed()) return packed_cache_layout(*this, half);
  // Arguments cannot alias, so each half of an interleaved cache gets its own storage, with gaps for the
  // other.
  Layout layout = joint_cache_layout();
  if (is_mla()) {
    if (!interleaved) return mla_cache_layout(*this, width(half));
    if (half == Half::value) layout.offset += head_size;
    layout.shape.back() = width(half);
    return layout;
  }
  if (interleaved && half == Half::value) layout.offset += layout.strides[1];
  layout.shape.erase(layout.shape.begin() + 1);
  layout.strides.erase(layout.strides.begin() + 1);
  return layout;
}

std::vector<std::string_view> Storage::layouts() const {
  std::vector<std::string_view> used{name_of(order)};
  if (interleaved) used.emplace_back("interleaved");
  if (cache.gap > 0) used.emplace_back("block_stride");
  if (cache.head_gap > 0) used.emplace_back("inner_strides");
  if (key.gap + value.gap > 0) used.emplace_back("token_stride");
  if (key.head_gap + value.head_gap > 0) used.emplace_back("head_stride");
  if (cache.offset + key.offset + value.offset > 0) used.emplace_back("offset");
  const bool odd_pack = pack_size() * size_of(cache_dtype()) != 16;
  if (odd_pack || !is_aligned(cache, cache_dtype()) || !is_aligned(key, dtype) || !is_aligned(value, dtype))
    used.emplace_back("unaligned");
  return used;
}

bool takes_mla(const Contract& contract) {
  return std::ranges::any_of(std::array{"latent", "rope", "latent_cache", "rope_cache", "mla_cache"},
                             [&](const char* argument) { return contract.takes(argument); });
}

Packing packing_of(const Contract& contract) {
  if (takes_mla(contract)) return Packing::none;
  if (contract.takes("packed_value_cache")) return Packing::both;
  const bool packed = contract.takes("packed_key_cache") || contract.takes("transposed_value_cache");
  return packed ? Packing::keys : Packing::none;
}

bool admits(const Contract& contract, std::string_view layout) {
  return contains(contract.layouts, layout) || (layout == "nhd" && !contains(contract.layouts, "hnd"));
}

}  // namespace warpsift::kv
