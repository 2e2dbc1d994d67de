#include "tests/kv/common/support.hpp"

#include <cstring>

#include "generators/noise.hpp"

namespace warpsift::kv::testing {
namespace {

/// A token's block and offset, read as the manual defines each form of address.
std::pair<int64_t, int64_t> address_of(const Call& call, int64_t token, int64_t block_size) {
  const auto at = [&](const char* name, int64_t index) { return call.before(name).integer({index}); };
  if (call.has("block_ids")) return {at("block_ids", token), at("block_offsets", token)};
  if (call.has("slots")) {
    const int64_t slot = at("slots", token);
    return {slot < 0 ? -1 : slot / block_size, slot % block_size};
  }
  const int64_t request = at("batch_indices", token);
  if (request < 0) return {-1, 0};
  const int64_t position = at("positions", token);
  return {at("page_ids", at("page_indptr", request) + position / block_size), position % block_size};
}

/// Stores a row in a five-dimensional cache element by element, at the indices that the manual gives.
void store_packed(const Call& call, const HostWriter::Row& row, const std::byte* source) {
  const Tensor keys = call.after("packed_key_cache");
  const int64_t pack = keys.size(4);
  const int64_t bytes = size_of(keys.dtype());
  for (int64_t i = 0; i < row.bytes / bytes; ++i) {
    std::byte* const place =
        !row.is_value ? keys.address({row.block, row.head, i / pack, row.offset, i % pack})
        : call.has("packed_value_cache")
            ? call.after("packed_value_cache")
                  .address({row.block, row.head, row.offset / pack, i, row.offset % pack})
            : call.after("transposed_value_cache").address({row.block, row.head, i, row.offset});
    std::memcpy(place, source + i * bytes, bytes);
  }
}

}  // namespace

std::any Subject::draw(uint64_t seed, int64_t most_elements) const {
  SeededChoices choices(seed);
  const Scope scope{contract, draw_elements(choices, contract, most_elements)};
  return op.draw(choices, scope);
}

Verdict judged_write(const Subject& subject, const std::any& recipe,
                     const std::function<void(const Call&)>& writer, Call& call) {
  call.clear();
  subject.op.expand(recipe, subject.contract, call);
  call.mirror();
  writer(call);
  Features features;
  return subject.op.judge(recipe, subject.contract, call, features);
}

std::string wide_write_contract(std::string_view arguments_json) {
  return R"({"dtypes": ["float32", "float16", "bfloat16"], "index_dtypes": ["int32", "int64"],
             "layouts": ["nhd", "hnd", "interleaved", "block_stride", "inner_strides", "token_stride",
                         "head_stride", "offset", "unaligned"],
             "limits": {"tokens": {"min": 0}}, "padding": "sentinel", "short_addresses": "allowed",
             "values": "any_bits", "arguments": )" +
         std::string(arguments_json) + "}";
}

void HostWriter::operator()(const Call& call) const {
  const bool joint = call.has("kv_cache");
  const bool packed = call.has("packed_key_cache");
  const Tensor keys = call.after(joint ? "kv_cache" : packed ? "packed_key_cache" : "key_cache");
  const Tensor values = joint || packed ? keys : call.after("value_cache");
  const int64_t block_size = keys.size(joint ? 2 : packed ? 3 : 1);
  int64_t tokens = call.before(call.has("slots")       ? "slots"
                               : call.has("block_ids") ? "block_ids"
                                                       : "positions")
                       .size(0);
  if (heeds_count && call.has("real_tokens")) tokens = std::min(tokens, call.before("real_tokens").integer());

  for (const bool is_value : {false, true}) {
    const Tensor source = call.before(is_value ? "value" : "key");
    const Tensor& cache = is_value ? values : keys;
    for (int64_t token = 0; token < tokens; ++token) {
      const auto [block, offset] = address_of(call, token, block_size);
      for (int64_t head = 0; head < source.size(1); ++head) {
        Row row{token, head, block, offset, source.size(2) * size_of(source.dtype()), is_value};
        tamper(row, call);
        if (row.block < 0 || row.block >= cache.size(0)) continue;
        if (packed) {
          store_packed(call, row, source.address({row.token, row.head}));
          continue;
        }
        std::byte* const place = joint ? cache.address({row.block, is_value ? 1 : 0, row.offset, head})
                                       : cache.address({row.block, row.offset, head});
        std::memcpy(place, source.address({row.token, row.head}), row.bytes);
      }
    }
  }
}

std::string rule_in(const Verdict& verdict) {
  return verdict.failure ? verdict.failure->rule : std::string(name_of(verdict.outcome));
}

}  // namespace warpsift::kv::testing
