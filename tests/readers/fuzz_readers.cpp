// fuzz-readers case|tensor|ptx CORPUS [LIBFUZZER_FLAG...]
//
// A reader may refuse its input with its own error. Anything else that stops it is a bug, and so is a case
// that it accepts and that cannot be saved, read again, expanded and judged.
#include <fmt/format.h>

#include <cstdlib>
#include <map>

#include "emulator/ptx/reader.hpp"
#include "harness/commands/session.hpp"
#include "harness/run/cases.hpp"
#include "model/errors.hpp"
#include "model/files.hpp"
#include "model/json.hpp"
#include "model/tensor_file.hpp"

extern "C" int LLVMFuzzerRunDriver(int* argc, char*** argv, int (*callback)(const uint8_t*, std::size_t));

namespace warpsift {
namespace {

namespace fs = std::filesystem;
using namespace std::literals;

/// The bundled kernels' entry points, which take nearly every case, held to small ones.
const Plan& small_plan() {
  static const Plan plan = [] {
    Plan bundled =
        Session({}, {.target = {.overrides = {"limits.elements.max=4096"}}, .workers = {.device = "cpu"}})
            .target.plan();
    bundled.max_elements = 64;
    return bundled;
  }();
  return plan;
}

void seed_cases(const fs::path& corpus) {
  for (std::size_t entry = 0; entry < small_plan().entries.size(); ++entry) {
    for (int64_t index = 0; index < 20; ++index) {
      write_file(corpus / fmt::format("{}-{}", entry, index),
                 compact_text(case_json(case_at(small_plan(), {entry, index}))));
    }
  }
}

void read_case(std::string_view text) {
  Case value;
  try {
    value = parse_case(parse_json(text, "case"), "case");
  } catch (const InputError&) {
    return;
  }
  const std::string saved = case_text(value);
  if (case_text(parse_case(parse_json(saved, "saved"), "saved")) != saved) std::abort();

  static Call call;
  for (const Entry& entry : small_plan().entries) {
    if (entry.op->spec.name != value.op || entry.op->expand == nullptr || outside(value, entry.contract))
      continue;
    const Op::Recipe recipe = recipe_at(value, value.steps.back(), entry.contract);
    Features features;
    call.clear();
    entry.op->expand(recipe, entry.contract, call);
    call.mirror();
    entry.op->judge(recipe, entry.contract, call, features);
  }
}

void seed_tensors(const fs::path& corpus) {
  const std::string data(48, '\1');
  const std::string npy = "{'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), }\n";
  write_file(corpus / "npy", "\x93NUMPY\1\0"s + static_cast<char>(npy.size()) + '\0' + npy + data);
  const std::string safe = R"({"logits": {"dtype": "BF16", "shape": [2, 3, 4], "data_offsets": [0, 48]}})";
  write_file(corpus / "safetensors", static_cast<char>(safe.size()) + std::string(7, '\0') + safe + data);
}

void read_tensor(std::string_view content) {
  try {
    const TensorInFile found = locate_tensor(content, "", "tensor");
    std::string elements(content.substr(found.start, found.layout.storage_bytes()));
    find_op("sampler.filter")->import_tensor({found.layout, reinterpret_cast<std::byte*>(elements.data())});
  } catch (const InputError&) {
  }
}

void read_ptx(std::string_view text) {
  try {
    const ptx::Module module = ptx::read_module(text);
    for (const auto& [name, function] : module.functions) ptx::read_body(function);
    for (const auto& [name, variable] : module.variables) ptx::read_initializer(variable);
  } catch (const ptx::SyntaxError&) {
  }
}

struct Reader {
  void (*seed)(const fs::path&);
  void (*read)(std::string_view);
};

}  // namespace
}  // namespace warpsift

int main(int argc, char** argv) {
  using namespace warpsift;
  // The build puts the seeds of the PTX reader in its corpus.
  const std::map<std::string, Reader> readers{{"case", {seed_cases, read_case}},
                                              {"tensor", {seed_tensors, read_tensor}},
                                              {"ptx", {[](const fs::path&) {}, read_ptx}}};
  if (argc < 3 || !readers.contains(argv[1])) {
    fmt::print(stderr, "usage: fuzz-readers case|tensor|ptx CORPUS [LIBFUZZER_FLAG...]\n");
    return 2;
  }
  static const Reader reader = readers.at(argv[1]);
  reader.seed(argv[2]);
  --argc;
  ++argv;
  return LLVMFuzzerRunDriver(&argc, &argv, [](const uint8_t* bytes, std::size_t size) {
    reader.read({reinterpret_cast<const char*>(bytes), size});
    return 0;
  });
}
