#include "harness/ops/kv/common/write_call.hpp"

#include <algorithm>

namespace warpsift::kv {
namespace {

std::string_view joint_name(const Storage& storage) { return storage.is_mla() ? "mla_cache" : "kv_cache"; }

void add_scale(const Storage& storage, std::string_view name, Half half, const Contract& contract,
               Call& call) {
  const std::vector<float>& scales = storage.quantisation.scales;
  if (scales.empty() && contains(contract.omissible, name)) return;
  if (contract.takes_scalar(name)) return call.number(name, storage.scale(half, 0));
  const int64_t count = std::max<int64_t>(1, std::ssize(scales));
  const Tensor tensor = call.input(name, Layout::dense(DType::float32, {count}));
  for (int64_t head = 0; head < count; ++head) *tensor.data<float>({head}) = storage.scale(half, head);
}

}  // namespace

std::string_view source_name(const Storage& storage, Half half) {
  if (!storage.is_mla()) return name_of(half);
  return half == Half::key ? "latent" : "rope";
}

std::string_view cache_name(const Storage& storage, const Call& call, Half half) {
  if (storage.is_packed()) {
    if (half == Half::key) return "packed_key_cache";
    return storage.packing == Packing::both ? "packed_value_cache" : "transposed_value_cache";
  }
  if (call.has(joint_name(storage))) return joint_name(storage);
  if (storage.is_mla()) return half == Half::key ? "latent_cache" : "rope_cache";
  return half == Half::key ? "key_cache" : "value_cache";
}

void add_write_data(const Storage& storage, int64_t tokens, int64_t real, Garbage garbage,
                    const Contract& contract, Call& call) {
  constexpr std::array halves{Half::key, Half::value};
  for (const Half half : halves) {
    const Tensor source =
        call.main_input(source_name(storage, half), storage.source_layout(half, tokens), contract);
    fill_source(storage, half, real, garbage, source);
  }
  if (!storage.is_packed() && contract.takes(joint_name(storage))) {
    call.in_out(joint_name(storage), storage.joint_cache_layout());
  } else {
    for (const Half half : halves) call.in_out(cache_name(storage, call, half), storage.cache_layout(half));
  }
  for (const Half half : halves) {
    fill_cache(storage, half, {storage, call.before(cache_name(storage, call, half)), half});
  }

  if (contract.takes("scale")) add_scale(storage, "scale", Half::key, contract, call);
  if (takes_two_scales(contract)) {
    add_scale(storage, "key_scale", Half::key, contract, call);
    add_scale(storage, "value_scale", Half::value, contract, call);
  }
}

void add_indices(std::string_view name, DType dtype, std::span<const int64_t> indices, Call& call) {
  const Tensor tensor = call.input(name, Layout::dense(dtype, {std::ssize(indices)}));
  if (dtype == DType::int64) {
    std::ranges::copy(indices, tensor.data<int64_t>());
  } else {
    std::ranges::transform(indices, tensor.data<int32_t>(),
                           [](int64_t index) { return static_cast<int32_t>(index); });
  }
}

}  // namespace warpsift::kv
