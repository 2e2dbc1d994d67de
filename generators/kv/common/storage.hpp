// The part of a recipe that describes the keys, the values and the cache: sizes, layout and contents.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "generators/kv/common/quantisation.hpp"
#include "model/contract.hpp"
#include "model/names.hpp"
#include "model/tensor.hpp"

namespace warpsift::kv {

/// The order of a block's dimensions in memory.
/// The letters stand for the slot in the block (n), the head (h) and the element of the head (d).
BOOST_DEFINE_ENUM_CLASS(Order, nhd, hnd);

/// Which halves of a cache are five-dimensional: cut into packs of a few adjacent elements.
BOOST_DEFINE_ENUM_CLASS(Packing, none,
                        keys,   ///< Keys are packed along the head, and values are transposed.
                        both);  ///< Values are also packed, along the block.

/// What keys and values hold.
BOOST_DEFINE_ENUM_CLASS(
    Values,
    counting,  ///< Keys count from 1 to 251 and again, values are their negatives, and the cache holds 0.5.
    noise,     ///< Normal numbers.
    any_bits,  ///< Rich in NaN, infinities, zeros and subnormals.
    float8_edges);  ///< Normal numbers whose quotients lie on and beside a float8 cache's ties and limits.

/// One half of a cache: the keys or the values. In multi-head latent attention (MLA) the halves are the
/// latents and their rotary parts.
BOOST_DEFINE_ENUM_CLASS(Half, key, value);

/// Unused elements in a tensor's storage.
struct Spacing {
  int64_t offset = 0;    ///< Before the first element.
  int64_t gap = 0;       ///< After each token of a source, or each block of a cache.
  int64_t head_gap = 0;  ///< After each head's row, or in a packed cache after all its rows of a block.

  void fields(Field& field);
  bool operator==(const Spacing&) const = default;
};

struct Storage {
  /// The most elements, gaps included, in the storage of one tensor.
  static constexpr int64_t most_elements = int64_t{1} << 28;
  static constexpr int64_t most_numbers = 1 << 12;

  DType dtype = DType::float32;
  int64_t blocks = 1;
  int64_t block_size = 1;
  int64_t heads = 1;
  int64_t head_size = 1;
  int64_t rope_size = 0;  ///< If not 0, this is MLA: one head, whose second half has this width.
  Order order = Order::nhd;
  bool interleaved = false;  ///< The halves alternate in one allocation: by block, or under MLA by row.
  Spacing cache;
  Spacing key;
  Spacing value;
  Values values = Values::counting;
  uint64_t seed = 0;
  std::vector<float> numbers;  ///< If not empty, each half repeats these in place of the pattern.
  Quantisation quantisation;
  Packing packing = Packing::none;
  std::optional<int64_t> pack;  ///< The elements in a pack; by default those that fill 16 bytes.

  /// Binds its keys directly in the JSON object of the recipe that holds it.
  void fields(Field& field);

  bool is_mla() const { return rope_size > 0; }
  bool is_packed() const { return packing != Packing::none; }
  int64_t pack_size() const { return pack.value_or(16 / size_of(cache_dtype())); }
  /// What the head size and the block size must be multiples of.
  int64_t head_step() const { return is_packed() ? pack_size() : 1; }
  int64_t block_step() const { return packing == Packing::both ? pack_size() : 1; }
  /// Rounds the head size and the block size up to whole packs.
  void fit_packs();
  /// The length of one head's row.
  int64_t width(Half half) const { return half == Half::value && is_mla() ? rope_size : head_size; }
  DType cache_dtype() const { return quantisation.cache_dtype.value_or(dtype); }
  float scale(Half half, int64_t head) const {
    return half == Half::key ? quantisation.key_scale(head) : quantisation.value_scale(head);
  }
  /// Without a float8 dtype, this also removes the scales and the values that only a float8 cache can have.
  void set_cache_dtype(std::optional<DType> float8);

  /// [tokens, heads, head_size], or under MLA [tokens, width]. In both, a row begins at {token, head}.
  Layout source_layout(Half half, int64_t tokens) const;
  /// [blocks, block_size, heads, head_size], or under MLA [blocks, block_size, width]. Packed keys are
  /// [blocks, heads, head_size / pack, block_size, pack]. Their values are [blocks, heads, head_size,
  /// block_size], or packed [blocks, heads, block_size / pack, head_size, pack].
  Layout cache_layout(Half half) const;
  /// [blocks, 2, block_size, heads, head_size], or under MLA [blocks, block_size, head_size + rope_size].
  Layout joint_cache_layout() const;
  /// The names of the layouts that a contract must list to admit it.
  std::vector<std::string_view> layouts() const;
};

/// Whether a contract lists an argument of MLA, and so gets no other cases.
bool takes_mla(const Contract& contract);

/// The packing of all cases of a contract.
Packing packing_of(const Contract& contract);

/// Whether a contract admits the named layout.
bool admits(const Contract& contract, std::string_view layout);

}  // namespace warpsift::kv
