#include "generators/kv/write/recipe.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "generators/call_form.hpp"
#include "generators/far.hpp"
#include "generators/kv/common/numbers.hpp"

namespace warpsift::kv {
namespace {

constexpr int64_t most_tokens = 1 << 24;

std::optional<std::string> outside_far(const Storage& whole, const Contract& contract) {
  if (whole.blocks * whole.block_size > INT32_MAX) return "far would take 2^31 slots or more";
  return warpsift::outside_far({whole.cache_layout(Half::key), whole.cache_layout(Half::value)}, contract);
}

std::optional<std::string> outside_reserved(const WriteRecipe& recipe, const Contract& contract) {
  if (recipe.reserved && !admits(contract, Padding::reserved_slot)) return "it has a reserved slot";
  if (!reserves_slot_zero(contract)) return std::nullopt;
  if (recipe.reserved != 0) return "it does not reserve slot 0";
  // Slot 0 of a far cache lies in its unused blocks, which are never copied back and so cannot be checked.
  if (recipe.far > 0 && recipe.padding == Padding::reserved_slot)
    return "its reserved slot is far from slot 0";
  return std::nullopt;
}

int64_t largest_tensor(const WriteRecipe& recipe, const Contract& contract) {
  const Storage& storage = recipe.storage;
  const int64_t key = storage.heads * storage.width(Half::key);
  const int64_t value = storage.heads * storage.width(Half::value);
  const bool joint = !storage.is_packed() && contract.takes(storage.is_mla() ? "mla_cache" : "kv_cache");
  const int64_t cache = storage.blocks * storage.block_size * (joint ? key + value : std::max(key, value));
  // The last is the length of `page_indptr`, in which the dummy block counts as one more request.
  return std::max({cache, recipe.tokens() * std::max(key, value), std::ssize(recipe.requests) + 2});
}

}  // namespace

void Append::fields(Field& field) {
  field.optional("cached", cached);
  field.required("tokens", tokens);
  field.check_range("cached", cached, 0, most_tokens);
  field.check_range("tokens", tokens, 0, most_tokens);
}

void WriteRecipe::fields(Field& field) {
  storage.fields(field);
  field.required("requests", requests);
  field.optional("placement", block_order);
  bind_far(field, "far", far);
  field.optional("padding", padding);
  field.optional("real", real_rows);
  field.optional("holes", holes);
  field.optional("reserved", reserved);
  field.optional("garbage", garbage);
  bind_index_dtype(field, "index_dtype", index_dtype);
  bind_index_dtype(field, "position_dtype", position_dtype, index_dtype);
  bind_index_dtype(field, "page_dtype", page_dtype, index_dtype);
  bind_index_dtype(field, "indptr_dtype", indptr_dtype, index_dtype);
  field.optional("alone", alone);

  field.check(!requests.empty() && requests.size() <= 4096, "requests", "must hold 1 to 4096 requests");
  if (storage.blocks < blocks_needed()) {
    field.fail("blocks", fmt::format("is {}, and the batch needs {}", storage.blocks, blocks_needed()));
  }
  const int64_t height = tokens();
  for (const Half half : {Half::key, Half::value}) {
    field.check(storage.source_layout(half, height).storage_bytes() <=
                    Storage::most_elements * size_of(storage.dtype),
                name_of(half), "may span at most 2^28 elements");
  }
  if (real_rows) field.check_range("real", *real_rows, 0, height);
  field.check(!real_rows || padding != Padding::none, "real", "needs a \"padding\" other than \"none\"");
  field.check(holes.empty() || redirects(), "holes",
              "need the \"padding\" \"sentinel\", \"dummy_block\" or \"reserved_slot\"");
  if (reserved) field.check_range("reserved", *reserved, 0, storage.blocks * storage.block_size - 1);
  field.check(reserved || padding != Padding::reserved_slot, "padding", "needs a \"reserved\" slot");
  for (const int64_t hole : holes) field.check_range("holes", hole, 0, height - 1);
}

int64_t WriteRecipe::tokens() const {
  int64_t sum = 0;
  for (const Append& request : requests) sum += request.tokens;
  return sum;
}

int64_t WriteRecipe::blocks_needed() const {
  int64_t sum = (padding == Padding::dummy_block ? 1 : 0) + (reserved ? 1 : 0);
  for (const Append& request : requests) {
    sum += (request.cached + request.tokens + storage.block_size - 1) / storage.block_size;
  }
  return sum;
}

int64_t WriteRecipe::blocks_before() const {
  if (far == 0) return 0;
  const auto stride = [&](Half half) { return storage.cache_layout(half).strides[0]; };
  return rows_to_reach(far, std::max(stride(Half::key), stride(Half::value)));
}

Storage WriteRecipe::whole_storage() const {
  Storage whole = storage;
  whole.blocks += blocks_before();
  return whole;
}

bool admits(const Contract& contract, Padding padding) {
  switch (padding) {
    case Padding::sentinel:
      return contract.rule<PaddingRule>("padding") == PaddingRule::sentinel;
    case Padding::dummy_block:
      return contract.rule<PaddingRule>("padding") != PaddingRule::none;
    case Padding::count:
      return contract.takes("real_tokens");
    case Padding::short_addresses:
      return contract.rule<ShortAddressRule>("short_addresses") == ShortAddressRule::allowed;
    case Padding::reserved_slot:
      return contract.rule<ReservedRule>("reserved") != ReservedRule::none;
    default:
      return true;
  }
}

bool reserves_slot_zero(const Contract& contract) {
  return admits(contract, Padding::reserved_slot) && !contract.takes("reserved_slot");
}

std::optional<std::string> outside_write(const WriteRecipe& recipe, const Contract& contract) {
  const Storage& storage = recipe.storage;
  if (storage.is_mla() != takes_mla(contract))
    return storage.is_mla() ? "it has an MLA cache" : "it has keys and values, not an MLA cache";
  if (storage.packing != packing_of(contract))
    return fmt::format("its cache has the packing {}", name_of(storage.packing));
  if (auto reason = outside_reserved(recipe, contract)) return reason;
  if (auto reason = outside(storage.quantisation, storage.dtype, contract)) return reason;
  for (const std::string_view layout : storage.layouts()) {
    if (!admits(contract, layout)) return fmt::format("it has the layout {}", layout);
  }
  if (auto reason = recipe.far > 0 ? outside_far(recipe.whole_storage(), contract) : std::nullopt)
    return reason;
  if (!admits(contract, recipe.padding)) return fmt::format("it has the padding {}", name_of(recipe.padding));
  const auto is_normal = [&](float number) { return is_normal_in(storage.dtype, number); };
  const bool normal = storage.values != Values::any_bits && std::ranges::all_of(storage.numbers, is_normal);
  if (!normal && contract.rule<ValueRule>("values") != ValueRule::any_bits) {
    return "it has values that are not normal numbers";
  }
  // To a target that counts its addresses, a short list is a batch of that size.
  const bool short_list = recipe.padding == Padding::short_addresses;
  const CallForm form{
      .dtype = storage.dtype,
      .index_dtypes = {recipe.index_dtype, recipe.position_dtype, recipe.page_dtype, recipe.indptr_dtype},
      .sizes = {
          storage.is_mla() ? std::pair{"rope_size", storage.rope_size} : std::pair{"heads", storage.heads},
          {"tokens", recipe.tokens()},
          {"tokens", short_list ? recipe.real_row_count() : recipe.tokens()},
          {"head_size", storage.head_size},
          {"block_size", storage.block_size},
          {"blocks", storage.blocks + recipe.blocks_before()},
          {"elements", largest_tensor(recipe, contract)}}};
  return warpsift::outside(form, contract);
}

Traits write_traits(const WriteRecipe& recipe, const Contract& contract) {
  Traits traits;
  for (const std::string_view layout : recipe.storage.layouts()) {
    if (layout != "nhd") traits.emplace(layout);
  }
  if (recipe.storage.dtype != contract.dtypes.front()) traits.emplace(name_of(recipe.storage.dtype));
  for (const auto which : each_index_dtype) {
    const DType dtype = recipe.*which;
    if (dtype != contract.index_dtypes.front()) traits.emplace(name_of(dtype));
  }
  if (recipe.storage.values == Values::any_bits) traits.emplace("any_bits");
  if (recipe.padding != Padding::none) traits.emplace(name_of(recipe.padding));
  if (recipe.reserved > 0) traits.emplace("nonzero_reserved_slot");
  if (recipe.far > 0) traits.emplace("far");
  if (recipe.tokens() == 0) traits.emplace("empty");
  add_quantisation_traits(recipe.storage, contract, traits);
  return traits;
}

}  // namespace warpsift::kv
