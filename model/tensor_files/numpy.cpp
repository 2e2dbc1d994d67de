// A .npy file is a header and the elements of one array. A .npz file is a zip archive of such files.
#include <cctype>

#include "model/field.hpp"
#include "model/json.hpp"
#include "model/tensor_files/formats.hpp"
#include "model/tensor_files/stored_tensor.hpp"

namespace warpsift::tensor_files {
namespace {

constexpr std::string_view npy_ending = ".npy";

/// The header is a Python dict of strings, booleans and one tuple, which a few replacements turn into JSON.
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

DType npy_dtype(std::string_view descr, const std::string& source) {
  // NumPy has no bfloat16, and saves that of ml_dtypes as two bytes of no type.
  return dtype_named(descr,
                     {{"<f8", DType::float64},
                      {">f8", DType::float64},
                      {"<f4", DType::float32},
                      {">f4", DType::float32},
                      {"<f2", DType::float16},
                      {">f2", DType::float16},
                      {"<v2", DType::bfloat16},
                      {">v2", DType::bfloat16},
                      {"|v2", DType::bfloat16}},
                     source + ": descr");
}

}  // namespace

LoadedTensor read_npy(ByteReader& reader, const TensorChoice& choice) {
  const std::string& source = reader.name();
  if (reader.read(npy_magic.size()) != npy_magic) refuse(source, "is not a .npy file");
  const bool version_one = reader.read(2)[0] == 1;
  StoredTensor stored{source};
  Field::read(npy_header(read_header(reader, version_one ? 2 : 4), source), source, [&](Field& field) {
    field.object([&] {
      std::string descr;
      bool column_major = false;
      field.required("descr", descr);
      field.required("fortran_order", column_major);
      field.required("shape", stored.layout.shape);
      stored.layout.dtype = npy_dtype(descr, source);
      stored.big_endian = descr.starts_with('>');
      if (column_major) stored.order = StoredTensor::Order::column_major;
    });
  });
  return load_elements(std::move(stored), reader, reader.left(), choice);
}

LoadedTensor read_npz(const ZipArchive& archive, const TensorChoice& choice) {
  std::vector<std::string_view> names;
  for (const std::string_view member : archive.members()) {
    if (member.ends_with(npy_ending)) names.push_back(member.substr(0, member.size() - npy_ending.size()));
  }
  return read_npy(*archive.open(chosen_name(names, choice, archive.name()).append(npy_ending)), choice);
}

}  // namespace warpsift::tensor_files
