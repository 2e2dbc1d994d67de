// A .safetensors file is a JSON header that describes each tensor, followed by the elements of all of them.
#include <fmt/format.h>

#include "model/field.hpp"
#include "model/json.hpp"
#include "model/tensor_files/formats.hpp"
#include "model/tensor_files/stored_tensor.hpp"

namespace warpsift::tensor_files {

LoadedTensor read_safetensors(ByteReader& reader, const TensorChoice& choice) {
  const Json header = parse_json(read_header(reader, 8), reader.name() + ": header");
  if (!header.is_object()) refuse(reader.name(), "header: must be an object");

  std::vector<std::string_view> names;
  for (auto item = header.begin(); item != header.end(); ++item) {
    if (item.key() != "__metadata__") names.push_back(item.key());
  }
  const std::string name = chosen_name(names, choice, reader.name());

  StoredTensor stored{fmt::format("{}: {:.200}", reader.name(), name)};
  std::string dtype;
  std::vector<uint64_t> range;
  Field::read(header[name], stored.source, [&](Field& field) {
    field.object([&] {
      field.required("dtype", dtype);
      field.required("shape", stored.layout.shape);
      field.required("data_offsets", range);
      field.check(range.size() == 2 && range[0] <= range[1] && range[1] <= reader.left(), "data_offsets",
                  "must be a start and an end inside the file");
    });
  });
  stored.layout.dtype = dtype_named(
      dtype,
      {{"F64", DType::float64}, {"F32", DType::float32}, {"F16", DType::float16}, {"BF16", DType::bfloat16}},
      stored.source + ": dtype");
  reader.skip(range[0]);
  return load_elements(std::move(stored), reader, range[1] - range[0], choice);
}

}  // namespace warpsift::tensor_files
