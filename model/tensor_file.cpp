#include "model/tensor_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "model/errors.hpp"
#include "model/json.hpp"
#include "model/suggest.hpp"

namespace warpsift {
namespace {

constexpr std::string_view npy_magic = "\x93NUMPY";

[[noreturn]] void refuse(const std::string& source, std::string_view cause) {
  throw InputError(fmt::format("{}: {}", source, cause));
}

/// The header that follows a little-endian length of `width` bytes at `at`.
std::string_view header_at(std::string_view content, std::size_t at, std::size_t width,
                           const std::string& source) {
  uint64_t length = 0;
  if (content.size() >= at + width) std::memcpy(&length, content.data() + at, width);
  if (length == 0 || length > content.size() - at - width) {
    refuse(source, "not a .npy or .safetensors file, or cut off inside its header");
  }
  return content.substr(at + width, length);
}

DType dtype_named(Field& field, std::string_view key, const std::map<std::string, DType>& known) {
  std::string name;
  field.required(key, name);
  if (!known.contains(name))
    field.fail(key, fmt::format("\"{:.40}\" is not float32, float16 or bfloat16", name));
  return known.at(name);
}

/// Checks a shape against the bytes that there are, and merges its leading dimensions.
Layout layout_within(Field& field, DType dtype, const Shape& shape, std::size_t bytes) {
  field.check(!shape.empty(), "shape", "must have a dimension");
  int64_t room = static_cast<int64_t>(bytes) / size_of(dtype);
  for (const int64_t size : shape) {
    field.check(size > 0, "shape", "must not be empty");
    room /= size;
    field.check(room > 0, "shape", fmt::format("needs more than the {} bytes of data in the file", bytes));
  }
  const Layout whole = Layout::dense(dtype, shape);
  return Layout::dense(dtype, {whole.lines(), shape.back()});
}

/// The header is a Python dict of strings, booleans and one tuple, which a few replacements make JSON.
Json npy_header(std::string_view python, const std::string& source) {
  std::string text;
  for (const char letter : python) {
    if (letter == ' ') continue;
    if ((letter == ')' || letter == '}') && text.ends_with(',')) text.pop_back();
    text += letter == '\''  ? '"'
            : letter == '(' ? '['
            : letter == ')' ? ']'
                            : static_cast<char>(std::tolower(letter & 0xFF));
  }
  return parse_json(text, source + ": header");
}

TensorInFile locate_in_npy(std::string_view content, const std::string& source) {
  const bool version_one = content.substr(npy_magic.size()).starts_with('\1');
  const std::string_view header = header_at(content, npy_magic.size() + 2, version_one ? 2 : 4, source);
  TensorInFile found{{}, static_cast<std::size_t>(header.end() - content.begin())};
  Field::read(npy_header(header, source), source, [&](Field& field) {
    field.object([&] {
      // NumPy has no bfloat16, and saves that of ml_dtypes as two bytes of no type.
      const DType dtype = dtype_named(field, "descr",
                                      {{"<f4", DType::float32},
                                       {"<f2", DType::float16},
                                       {"<v2", DType::bfloat16},
                                       {"|v2", DType::bfloat16}});
      bool column_major = false;
      Shape shape;
      field.required("fortran_order", column_major);
      field.required("shape", shape);
      found.layout = layout_within(field, dtype, shape, content.size() - found.start);
      if (!column_major) return;
      field.check(shape.size() <= 2, "fortran_order", "is read for at most two dimensions");
      found.layout.strides = {1, found.layout.shape[0]};
    });
  });
  return found;
}

TensorInFile locate_in_safetensors(std::string_view content, std::string name, const std::string& source) {
  const std::string_view header = header_at(content, 0, 8, source);
  const std::size_t data = 8 + header.size();
  const Json json = parse_json(header, source + ": header");
  if (!json.is_object()) refuse(source, "header: must be an object");

  std::vector<std::string_view> names;
  for (auto item = json.begin(); item != json.end(); ++item) {
    if (item.key() != "__metadata__") names.push_back(item.key());
  }
  if (name.empty()) name = names.size() == 1 ? names[0] : "logits";
  if (!contains(names, name)) {
    refuse(source, fmt::format("no tensor is named \"{}\"; pick one with --tensor: {:.500}", name,
                               suggestion(name, names)));
  }

  TensorInFile found{};
  Field::read(json[name], fmt::format("{}: {}", source, name), [&](Field& field) {
    field.object([&] {
      const DType dtype = dtype_named(
          field, "dtype", {{"F32", DType::float32}, {"F16", DType::float16}, {"BF16", DType::bfloat16}});
      Shape shape;
      std::vector<uint64_t> range;
      field.required("shape", shape);
      field.required("data_offsets", range);
      field.check(range.size() == 2 && range[0] <= range[1] && range[1] <= content.size() - data,
                  "data_offsets", "must be a start and an end inside the file");
      found = {layout_within(field, dtype, shape, range[1] - range[0]), data + range[0]};
    });
  });
  return found;
}

}  // namespace

TensorInFile locate_tensor(std::string_view content, const std::string& name, const std::string& source) {
  return content.starts_with(npy_magic) ? locate_in_npy(content, source)
                                        : locate_in_safetensors(content, name, source);
}

}  // namespace warpsift
