// The part of a write that kv.write and kv.prefix share: the data arguments, and the verdict on the cache.
#pragma once

#include <span>
#include <string_view>

#include "generators/kv/common/values.hpp"
#include "harness/run/call.hpp"
#include "model/verdict.hpp"
#include "reference/kv/common/pool.hpp"

namespace warpsift::kv {

/// The argument that holds one half's rows.
std::string_view source_name(const Storage& storage, Half half);
/// The argument of a call that holds one half of the cache.
std::string_view cache_name(const Storage& storage, const Call& call, Half half);

/// Declares and fills the sources, and the caches and scales in the form that the contract asks for.
void add_write_data(const Storage& storage, int64_t tokens, int64_t real, Garbage garbage,
                    const Contract& contract, Call& call);

/// Declares and fills an array of indices on the device.
void add_indices(std::string_view name, DType dtype, std::span<const int64_t> indices, Call& call);

/// Fails on the first slot that is not as the reference says. `slots` are those of the real tokens.
Verdict check_cache(const Storage& storage, const Pool& pool, std::span<const int64_t> slots,
                    const Contract& contract, const Call& call);

}  // namespace warpsift::kv
