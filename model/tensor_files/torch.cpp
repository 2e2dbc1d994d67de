// torch.save writes a zip archive with one folder. Its data.pkl is a pickle in which each tensor is a call of
// a function that would rebuild it, and data/KEY holds the bytes of the storage that the call names.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "model/tensor_files/formats.hpp"
#include "model/tensor_files/pickle.hpp"
#include "model/tensor_files/stored_tensor.hpp"

namespace warpsift::tensor_files {
namespace {

using PickleKind = PickleValue::Kind;

constexpr std::string_view pickle_ending = "/data.pkl";
constexpr uint64_t most_pickle_bytes = 64 << 20;
constexpr std::size_t most_tensors = 1 << 16;
constexpr int deepest_container = 8;

constexpr std::string_view rebuild_tensor = "torch._utils._rebuild_tensor_v2";
constexpr std::string_view rebuild_tensor_with_dtype = "torch._utils._rebuild_tensor_v3";
constexpr std::string_view rebuild_parameter = "torch._utils._rebuild_parameter";
constexpr std::string_view rebuild_parameter_with_state = "torch._utils._rebuild_parameter_with_state";
constexpr std::string_view rebuild_with_attributes = "torch._tensor._rebuild_from_type_v2";

/// All that a pickle of dense tensors and plain data names. None of it is imported or called.
const std::vector<std::string_view>& allowed_globals() {
  // clang-format off
  static const std::vector<std::string_view> names{
      rebuild_tensor, rebuild_tensor_with_dtype, rebuild_parameter, rebuild_parameter_with_state,
      rebuild_with_attributes, "torch.Tensor", "torch.nn.parameter.Parameter", "torch.Size", "torch.device",
      "collections.OrderedDict", "_codecs.encode", "builtins.set", "__builtin__.set",
      "torch.storage.UntypedStorage", "torch.DoubleStorage", "torch.FloatStorage", "torch.HalfStorage",
      "torch.BFloat16Storage", "torch.LongStorage", "torch.IntStorage", "torch.ShortStorage",
      "torch.CharStorage", "torch.ByteStorage", "torch.BoolStorage", "torch.ComplexFloatStorage",
      "torch.ComplexDoubleStorage",
      "torch.float64", "torch.float32", "torch.float16", "torch.bfloat16", "torch.int64", "torch.int32",
      "torch.int16", "torch.int8", "torch.uint64", "torch.uint32", "torch.uint16", "torch.uint8", "torch.bool",
      "torch.float8_e4m3fn", "torch.float8_e4m3fnuz", "torch.float8_e5m2", "torch.float8_e5m2fnuz",
      "torch.float8_e8m0fnu", "torch.float4_e2m1fn_x2"};
  // clang-format on
  return names;
}

/// The function that rebuilds a plain tensor, and its arguments.
struct RebuildCall {
  std::string_view function;
  std::span<PickleValue* const> arguments;
};

/// The call that rebuilds the value's elements, if it is a tensor. It may be wrapped in a Parameter, or in a
/// call that adds Python attributes.
std::optional<RebuildCall> rebuild_call_of(const PickleValue& value) {
  if (value.kind != PickleKind::call) return std::nullopt;
  constexpr int most_wrappers = 3;
  RebuildCall call{value.text, value.items};
  for (int wrappers = 0; wrappers <= most_wrappers; ++wrappers) {
    const auto [function, arguments] = call;
    if (function == rebuild_tensor || function == rebuild_tensor_with_dtype) return call;
    if ((function == rebuild_parameter || function == rebuild_parameter_with_state) && !arguments.empty()) {
      call = {arguments[0]->text, arguments[0]->items};
    } else if (function == rebuild_with_attributes && arguments.size() >= 3) {
      call = {arguments[0]->text, arguments[2]->items};
    }
  }
  return std::nullopt;
}

/// Finds the tensors in nested dicts, lists and tuples. Each is named by its keys and indices, joined by
/// dots.
class TensorSearch {
 public:
  TensorSearch(const PickleValue& root, const std::string& source) : source_(source) { visit(root, "", 0); }

  const std::map<std::string, RebuildCall>& tensors() const { return tensors_; }

 private:
  void visit(const PickleValue& value, const std::string& name, int depth) {
    if (const std::optional<RebuildCall> call = rebuild_call_of(value)) {
      if (tensors_.size() == most_tensors)
        refuse(source_, fmt::format("holds more than {} tensors", most_tensors));
      tensors_.emplace(name, *call);
      return;
    }
    const bool is_dict = value.kind == PickleKind::dict;
    if (!is_dict && value.kind != PickleKind::sequence) return;
    if (depth == deepest_container || !visited_.insert(&value).second) return;
    for (std::size_t i = is_dict ? 1 : 0; i < value.items.size(); i += is_dict ? 2 : 1) {
      if (value.items[i]->items.empty()) continue;
      const std::string key = is_dict ? key_text(*value.items[i - 1]) : std::to_string(i);
      visit(*value.items[i], depth == 0 ? key : fmt::format("{}.{}", name, key), depth + 1);
    }
  }

  static std::string key_text(const PickleValue& key) {
    return key.kind == PickleKind::integer ? std::to_string(key.number)
                                           : std::string(key.text.substr(0, 200));
  }

  const std::string& source_;
  std::map<std::string, RebuildCall> tensors_;
  std::set<const PickleValue*> visited_;
};

int64_t integer_of(const PickleValue& value, std::string_view field, const std::string& source) {
  if (value.kind != PickleKind::integer) refuse(source, fmt::format("{}: must hold whole numbers", field));
  return value.number;
}

Shape integers_of(const PickleValue& tuple, std::string_view field, const std::string& source) {
  Shape numbers;
  for (const PickleValue* item : tuple.items) numbers.push_back(integer_of(*item, field, source));
  return numbers;
}

/// A tensor's description, and the key of its storage in the archive.
struct TorchTensor {
  StoredTensor stored;
  std::string_view storage_key;
};

/// The arguments are the storage, its offset, the shape, the strides, requires_grad, the hooks, in version 3
/// the dtype, and perhaps a dict of flags. The storage is ("storage", class, key, device, size).
TorchTensor described(const RebuildCall& call, const std::string& source) {
  const std::span<PickleValue* const> arguments = call.arguments;
  const bool has_dtype = call.function == rebuild_tensor_with_dtype;
  const std::size_t required = has_dtype ? 7 : 6;
  if (arguments.size() < required) refuse(source, fmt::format("{} lacks arguments", call.function));
  const PickleValue& storage = *arguments[0];
  if (storage.kind != PickleKind::persistent_id || storage.items.size() != 5)
    refuse(source, "storage: is not a reference to a member of the archive");
  if (arguments.size() > required && !arguments[required]->items.empty())
    refuse(source, "metadata: it is a lazily negated view; save tensor.resolve_neg() instead");

  const DType dtype = dtype_named((has_dtype ? arguments[6] : storage.items[1])->text,
                                  {{"torch.DoubleStorage", DType::float64},
                                   {"torch.FloatStorage", DType::float32},
                                   {"torch.HalfStorage", DType::float16},
                                   {"torch.BFloat16Storage", DType::bfloat16},
                                   {"torch.float64", DType::float64},
                                   {"torch.float32", DType::float32},
                                   {"torch.float16", DType::float16},
                                   {"torch.bfloat16", DType::bfloat16}},
                                  source + ": dtype");
  const Layout layout{dtype, integers_of(*arguments[2], "shape", source),
                      integers_of(*arguments[3], "stride", source),
                      integer_of(*arguments[1], "storage_offset", source)};
  return {{source, layout, StoredTensor::Order::strided}, storage.items[2]->text};
}

/// The member that holds the pickle, or null.
const std::string* pickle_member(const ZipArchive& archive) {
  const auto found = std::ranges::find_if(archive.members(), [](const std::string& member) {
    return member.ends_with(pickle_ending) && std::ranges::count(member, '/') == 1;
  });
  return found != archive.members().end() ? &*found : nullptr;
}

std::string small_member(const ZipArchive& archive, const std::string& member) {
  const std::unique_ptr<ByteReader> reader = archive.open(member);
  if (reader->left() > most_pickle_bytes)
    refuse(reader->name(), fmt::format("is larger than {} MiB", most_pickle_bytes >> 20));
  return reader->read(reader->left());
}

}  // namespace

bool is_torch_archive(const ZipArchive& archive) { return pickle_member(archive) != nullptr; }

LoadedTensor read_torch(const ZipArchive& archive, const TensorChoice& choice) {
  const std::string& member = *pickle_member(archive);
  const std::string folder = member.substr(0, member.find('/'));
  const Pickle pickle(small_member(archive, member), allowed_globals(), archive.name() + ": data.pkl");

  const TensorSearch search(pickle.root(), archive.name());
  std::vector<std::string_view> names;
  for (const auto& [name, call] : search.tensors()) names.push_back(name);
  // A file that is one bare tensor has no name to choose.
  const std::string name = rebuild_call_of(pickle.root()) ? "" : chosen_name(names, choice, archive.name());
  auto [stored, storage_key] =
      described(search.tensors().at(name), name.empty() ? archive.name() : archive.name() + ": " + name);

  // Old files lack this member, and are little-endian.
  const std::string byte_order = folder + "/byteorder";
  stored.big_endian =
      std::ranges::count(archive.members(), byte_order) > 0 && small_member(archive, byte_order) == "big";
  const std::unique_ptr<ByteReader> storage = archive.open(fmt::format("{}/data/{}", folder, storage_key));
  return load_elements(std::move(stored), *storage, storage->left(), choice);
}

}  // namespace warpsift::tensor_files
