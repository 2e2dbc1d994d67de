#include <fmt/format.h>

#include "harness/commands/commands.hpp"
#include "harness/run/cases.hpp"
#include "harness/supervisor/storage/corpus.hpp"
#include "harness/supervisor/target/selected_ops.hpp"
#include "model/assignment.hpp"
#include "model/errors.hpp"
#include "model/files.hpp"
#include "model/json.hpp"
#include "model/tensor_file.hpp"

namespace warpsift {

void import_case(const ImportRequest& request) {
  std::vector<const Op*> ops = selected_ops(request.ops);
  std::erase_if(ops, [](const Op* op) { return op->import_tensor == nullptr; });
  if (ops.empty()) throw InputError("--op: only the sampler's ops import tensors");

  const std::string source = request.file.string();
  std::string content = read_file(request.file);
  const TensorInFile found = locate_tensor(content, request.tensor, source);
  // A copy, since the elements need not be aligned in the file.
  content = content.substr(found.start, found.layout.storage_bytes());

  Case value{std::string(ops[0]->spec.name), "imported from " + request.file.filename().string()};
  try {
    value.recipe = ops[0]->import_tensor(Tensor(found.layout, reinterpret_cast<std::byte*>(content.data())));
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", source, error.what()));
  }
  for (const std::string& assignment : request.settings) {
    Json json = case_json(value);
    for (Json& row : json["recipe"]["rows"]) assign(row, assignment, "--set " + assignment);
    value = parse_case(json, "--set " + assignment);
  }

  const std::filesystem::path folder = request.corpus ? *request.corpus / "seeds" : request.out / "cases";
  const std::string text = case_text(value);
  const std::string stem = file_name_for(request.file.stem());
  std::filesystem::path file = folder / (stem + ".json");
  for (int copy = 2; exists(file) && read_file(file) != text; ++copy)
    file = folder / fmt::format("{}-{}.json", stem, copy);
  if (text.size() > largest_file) throw InputError(source + ": too large for a case; dump fewer rows");
  write_file(file, text);
  fmt::print("{}\n", file.string());
}

}  // namespace warpsift
