// The generators of sampler.filter and sampler.sample.
#pragma once

#include "generators/sampler/common/input_rules.hpp"
#include "generators/sizes.hpp"
#include "model/tensor.hpp"

namespace warpsift::sampler {

/// The most distinct rows (entries) that are drawn for a batch. A taller batch repeats them.
inline constexpr int64_t most_drawn_entries = 8;

/// Draws the length of the rows: any size for a small budget, and often a real model's vocabulary for a large
/// one.
int64_t draw_vocab(Choices& choices, const Scope& scope, const InputRules& rules);

/// Draws a placement that is usually contiguous. Sometimes it has a gap between rows or an offset, where
/// these are allowed.
Placement draw_placement(Choices& choices, int64_t vocab, bool row_stride, bool offset);

/// Draws an offset into the random stream. It is 0 unless the contract has `offset` or `positions`.
int64_t draw_offset(Choices& choices, const Contract& contract);

/// Draws a recipe inside the scope's contract.
Recipe draw_recipe(Choices& choices, const Scope& scope, Verb verb);

/// Keeps the vocabulary and values of some rows of `saved`, and draws the rest anew. If the contract cannot
/// take those values, it draws them anew too.
Recipe vary_recipe(const Recipe& saved, Choices& choices, const Scope& scope);

/// The recipe of a [rows, vocab] or [vocab] tensor of logits, with no filter on. Throws InputError for any
/// other.
Recipe import_logits(const Tensor& logits, Verb verb);

}  // namespace warpsift::sampler
