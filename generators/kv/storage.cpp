#include "generators/kv/storage.hpp"

#include <fmt/core.h>

namespace warpsift::kv {

void Spacing::fields(Field& field) {
  field.optional("offset", offset);
  field.optional("gap", gap);
  field.optional("head_gap", head_gap);
  field.check_range("offset", offset, 0, 1 << 20);
  field.check_range("gap", gap, 0, 1 << 24);
  field.check_range("head_gap", head_gap, 0, 1 << 16);
}

void bind_cache_dtype(Field& field, DType& dtype) {
  field.optional("dtype", dtype, DType::float32);
  field.check_choice("dtype", name_of(dtype),
                     std::array<std::string_view, 3>{"float32", "float16", "bfloat16"});
}

void Storage::fields(Field& field) {
  bind_cache_dtype(field, dtype);
  field.required("blocks", blocks);
  field.required("block_size", block_size);
  field.required("heads", heads);
  field.required("head_size", head_size);
  field.optional("order", order);
  field.optional("interleaved", interleaved);
  field.optional("cache", cache);
  field.optional("key", key);
  field.optional("value", value);
  field.optional("values", values);
  field.optional("seed", seed);

  field.check_range("blocks", blocks, 1, 1 << 20);
  field.check_range("block_size", block_size, 1, 1 << 12);
  field.check_range("heads", heads, 1, 1 << 10);
  field.check_range("head_size", head_size, 1, 1 << 12);
  field.check(blocks * block_size <= 1 << 24, "blocks", "the cache may have at most 2^24 slots");
  field.check(joint_cache_layout().storage_bytes() <= most_elements * size_of(dtype), "blocks",
              "the cache may span at most 2^28 elements");
}

Layout Storage::source_layout(Half half, int64_t tokens) const {
  const Spacing& spacing = half == Half::key ? key : value;
  const int64_t row = head_size + spacing.head_gap;
  return {dtype, {tokens, heads, head_size}, {heads * row + spacing.gap, row, 1}, spacing.offset};
}

Layout Storage::joint_cache_layout() const {
  const int64_t row = head_size + cache.head_gap;
  const int64_t block = block_size * heads * row + cache.gap;
  const bool nhd = order == Order::nhd;
  return {dtype,
          {blocks, 2, block_size, heads, head_size},
          {interleaved ? 2 * block : block, interleaved ? block : blocks * block, nhd ? heads * row : row,
           nhd ? row : block_size * row, 1},
          cache.offset};
}

Layout Storage::cache_layout(Half half) const {
  // Arguments cannot alias, so each half of an interleaved cache gets its own storage, with gaps for the
  // other.
  Layout layout = joint_cache_layout();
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

  int64_t all_bits = 0;
  for (const Spacing& spacing : {cache, key, value})
    all_bits |= spacing.offset | spacing.gap | spacing.head_gap;
  if (all_bits * size_of(dtype) % 16 != 0) used.emplace_back("unaligned");
  return used;
}

bool admits(const Contract& contract, std::string_view layout) {
  return contains(contract.layouts, layout) || (layout == "nhd" && !contains(contract.layouts, "hnd"));
}

std::optional<std::string> size_outside(const Contract& contract,
                                        std::initializer_list<std::pair<std::string_view, int64_t>> sizes) {
  for (const auto& [name, size] : sizes) {
    if (!contract.limit(name).allows(size)) return fmt::format("{} = {} is outside its limit", name, size);
  }
  return std::nullopt;
}

}  // namespace warpsift::kv
