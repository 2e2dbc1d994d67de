// The bits of keys, values and caches. Saved cases depend on them: they never change.
#pragma once

#include <cstdint>

#include "generators/kv/common/cache_view.hpp"
#include "generators/kv/common/storage.hpp"
#include "model/names.hpp"

namespace warpsift::kv {

/// What padding tokens hold.
BOOST_DEFINE_ENUM_CLASS(
    Garbage,
    zeros,  ///< Zeros, with the addresses that they would have if they were real.
    stale,  ///< The values and addresses that they would have if they were real.
    wild,   ///< Any bits; past a count, also addresses that are out of range or belong to real tokens.
    nan);   ///< NaN in every element, with the addresses of `zeros`.

/// Fills the keys or the values, of which the first `real` are not padding.
void fill_source(const Storage& storage, Half half, int64_t real, Garbage garbage, const Tensor& source);

/// Fills half of a cache with what it holds before the write.
void fill_cache(const Storage& storage, Half half, const CacheView& cache);

}  // namespace warpsift::kv
