#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "harness/commands/commands.hpp"
#include "harness/run/cases.hpp"
#include "harness/supervisor/storage/corpus.hpp"
#include "harness/supervisor/target/selected_ops.hpp"
#include "model/assignment.hpp"
#include "model/errors.hpp"
#include "model/files.hpp"
#include "model/json.hpp"
#include "model/tensor_files/tensor_file.hpp"

namespace warpsift {
namespace {

/// A case with fewer commas than this is within the limits on the values and lists of a JSON file.
constexpr int many_values = 1 << 19;

Op::Recipe imported_recipe(const Op& op, const ImportRequest& request) {
  LoadedTensor tensor = read_tensor_file(request.file, {request.tensor, value_named<DType>(request.dtype)});
  try {
    return op.import_tensor(tensor.view());
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", request.file.string(), error.what()));
  }
}

Json imported_json(const Op& op, const ImportRequest& request) {
  Json json = case_json({.op = std::string(op.spec.name),
                         .note = "imported from " + request.file.filename().string(),
                         .recipe = imported_recipe(op, request)});
  if (request.settings.empty()) return json;
  for (const std::string& assignment : request.settings) {
    for (Json& row : json["recipe"]["rows"]) assign(row, assignment, "--set " + assignment);
  }
  // Reading the case checks the settings, and writing it again gives them their usual form.
  const Case value =
      parse_case(std::exchange(json, {}), fmt::format("--set {}", fmt::join(request.settings, " --set ")));
  return case_json(value);
}

}  // namespace

void import_case(const ImportRequest& request) {
  std::vector<const Op*> ops = selected_ops(request.ops);
  std::erase_if(ops, [](const Op* op) { return op->import_tensor == nullptr; });
  if (ops.empty()) throw InputError("--op: only the sampler's ops import tensors");

  const std::string text = readable_text(imported_json(*ops[0], request));
  // Long rows are packed, and always fit in a file. Many short ones can pass the limits on values and lists.
  const std::string complaint = request.file.string() + ": too large for a case; dump fewer rows";
  if (text.size() > largest_file) throw InputError(complaint);
  if (std::ranges::count(text, ',') > many_values) parse_json(text, complaint);

  const std::filesystem::path folder = request.corpus ? *request.corpus / "seeds" : request.out / "cases";
  const std::string stem = file_name_for(request.file.stem());
  std::filesystem::path file = folder / (stem + ".json");
  for (int copy = 2; exists(file) && read_file(file) != text; ++copy)
    file = folder / fmt::format("{}-{}.json", stem, copy);
  write_file(file, text);
  fmt::print("{}\n", file.string());
}

}  // namespace warpsift
