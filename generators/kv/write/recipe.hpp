// A case of kv.write.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "generators/kv/common/storage.hpp"
#include "generators/kv/common/values.hpp"
#include "generators/shrinking.hpp"
#include "generators/sizes.hpp"
#include "model/names.hpp"
#include "model/verdict.hpp"

namespace warpsift::kv {

/// The contract's rule "padding": how a target may be told to leave a token out.
BOOST_DEFINE_ENUM_CLASS(PaddingRule, sentinel, dummy_block, none);

/// The contract's rule "short_addresses".
BOOST_DEFINE_ENUM_CLASS(ShortAddressRule, allowed, never);

/// The contract's rule "values".
BOOST_DEFINE_ENUM_CLASS(ValueRule, any_bits, normal);

/// The contract's rule "reserved": what a slot that is set aside for padding tokens holds after a write.
BOOST_DEFINE_ENUM_CLASS(ReservedRule, untouched, finite, none);

/// How a case marks its padding tokens.
BOOST_DEFINE_ENUM_CLASS(Padding, none, sentinel, dummy_block, count, short_addresses, reserved_slot);

/// The order in which requests get the blocks of the cache. The dummy block comes after theirs.
BOOST_DEFINE_ENUM_CLASS(BlockOrder, ascending, descending, shuffled);

/// One request's share of the batch.
struct Append {
  int64_t cached = 0;  ///< The position of its first token.
  int64_t tokens = 1;

  void fields(Field& field);
};

struct WriteRecipe {
  Storage storage;
  std::vector<Append> requests{Append{}};
  BlockOrder block_order = BlockOrder::ascending;
  int64_t far = 0;  ///< Unused blocks come before those of `storage`, up to this offset in elements.
  Padding padding = Padding::none;
  std::optional<int64_t> real_rows;  ///< Tokens from this one on are padding.
  std::vector<int64_t> holes;        ///< Earlier tokens whose addresses also mark them as padding.
  std::optional<int64_t> reserved;   ///< A slot that is set aside for padding. No request gets its block.
  Garbage garbage = Garbage::zeros;
  DType index_dtype = DType::int32;
  DType position_dtype = DType::int32;  ///< Of `block_offsets` and `positions`.
  DType page_dtype = DType::int32;      ///< Of `page_ids`.
  DType indptr_dtype = DType::int32;    ///< Of `page_indptr` and `last_page_lengths`.
  bool alone = false;                   ///< Asks for the `batch` check.

  void fields(Field& field);

  /// The height of the batch, padding included.
  int64_t tokens() const;
  int64_t real_row_count() const { return real_rows.value_or(tokens()); }
  /// The blocks of the requests, plus one for a dummy block and one for a reserved slot if the case has them.
  int64_t blocks_needed() const;
  /// The number of unused blocks that `far` puts before the others.
  int64_t blocks_before() const;
  /// The storage as the target sees it, including the unused blocks.
  Storage whole_storage() const;
  /// Whether padding is marked in the addresses themselves.
  bool redirects() const {
    return padding == Padding::sentinel || padding == Padding::dummy_block ||
           padding == Padding::reserved_slot;
  }
};

/// The index dtypes of a recipe. The later ones default to the first.
inline constexpr std::array each_index_dtype{&WriteRecipe::index_dtype, &WriteRecipe::position_dtype,
                                             &WriteRecipe::page_dtype, &WriteRecipe::indptr_dtype};

/// Whether a contract admits this way of marking padding.
bool admits(const Contract& contract, Padding padding);

/// Whether every case of a contract has slot 0 reserved, because its target cannot be told of another.
bool reserves_slot_zero(const Contract& contract);

WriteRecipe draw_write(Choices& choices, const Scope& scope);
/// Why a valid recipe is outside the contract, if it is.
std::optional<std::string> outside_write(const WriteRecipe& recipe, const Contract& contract);
void shrink_write(Shrinking<WriteRecipe>& shrinking, const Contract& contract);
/// The ways in which the recipe differs from the simplest one that the contract allows.
Traits write_traits(const WriteRecipe& recipe, const Contract& contract);

}  // namespace warpsift::kv
