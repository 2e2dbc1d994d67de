// The generators of sampler.filter and sampler.sample.
#pragma once

#include "generators/sampler/domain.hpp"
#include "generators/sizes.hpp"
#include "model/tensor.hpp"

namespace warpsift::sampler {

/// A recipe inside the scope's contract.
Recipe draw_recipe(Choices& choices, const Scope& scope, Verb verb);

/// Keeps the vocabulary and values of some rows of `saved`, and draws the rest anew. If the contract cannot
/// take those values, it draws them anew too.
Recipe vary_recipe(const Recipe& saved, Choices& choices, const Scope& scope);

/// The recipe of a [rows, vocab] or [vocab] tensor of logits, with no filter on. Throws InputError for any
/// other.
Recipe import_logits(const Tensor& logits, Verb verb);

}  // namespace warpsift::sampler
