// The numbers that test a conversion to float8.
#pragma once

#include <cstdint>

#include "generators/kv/write/recipe.hpp"

namespace warpsift::kv {

/// The element of the pattern `float8_edges` that 32 bits of noise choose. Saved cases depend on it: it never
/// changes.
float float8_edge(DType source, DType cache, float scale, uint32_t noise);

/// Whether `number`, once rounded to the dtype, is a normal number of it.
bool is_normal_in(DType dtype, float number);

/// Simplifies a float8 cache's scales, and turns its pattern into the few numbers that matter.
void shrink_quantisation(Shrinking<WriteRecipe>& search, const Contract& contract);

/// Adds what is special about a float8 cache, its scales and its numbers.
void add_quantisation_traits(const Storage& storage, const Contract& contract, Traits& traits);

}  // namespace warpsift::kv
