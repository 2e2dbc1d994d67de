// A call's file is a line of JSON and then the elements of its arguments.
#include "model/transcript.hpp"

#include "model/files.hpp"
#include "model/json.hpp"

namespace warpsift {

int64_t RecordedArgument::content_bytes() const {
  if (role == Role::output) return 0;
  Layout filled = layout;
  if (skipped_rows > 0) filled.shape[0] -= skipped_rows;
  return filled.elements() * size_of(layout.dtype);
}

void RecordedArgument::fields(Field& field) {
  field.required("name", name);
  field.required("role", role);
  field.required("dtype", layout.dtype);
  field.required("shape", layout.shape);
  field.required("strides", layout.strides);
  field.required("offset", layout.offset);
  field.required("on_host", on_host);
  field.required("skipped_rows", skipped_rows);
}

void RecordedCall::fields(Field& field) {
  field.required("verb", verb);
  field.required("mode", mode);
  field.required("arguments", arguments);
}

void save_call(const std::filesystem::path& folder, int64_t number, const RecordedCall& call) {
  std::string content = compact_text(json_of(call)) + '\n';
  for (const RecordedArgument& argument : call.arguments) content += argument.elements;
  write_file(folder / std::to_string(number), content);
}

std::vector<RecordedCall> load_calls(const std::filesystem::path& folder) {
  std::vector<RecordedCall> calls;
  for (std::filesystem::path file; exists(file = folder / std::to_string(calls.size()));) {
    const std::string content = read_file(file);
    std::size_t at = content.find('\n') + 1;
    calls.push_back(parse_as<RecordedCall>(parse_json(content.substr(0, at), file.string()), file.string()));
    for (RecordedArgument& argument : calls.back().arguments) {
      argument.elements = content.substr(at, argument.content_bytes());
      at += argument.elements.size();
    }
  }
  return calls;
}

}  // namespace warpsift
