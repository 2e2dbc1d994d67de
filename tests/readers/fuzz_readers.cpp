// fuzz-readers case|tensor|pickle|ptx CORPUS [LIBFUZZER_FLAG...]
//
// A reader may refuse its input with its own error. Anything else that stops it is a bug, and so is a case
// that it accepts and that cannot be saved, read again, expanded and judged.
#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <map>
#include <memory>
#include <stdexcept>

#include "emulator/ptx/reader.hpp"
#include "harness/commands/session.hpp"
#include "harness/run/cases.hpp"
#include "model/errors.hpp"
#include "model/files.hpp"
#include "model/json.hpp"
#include "model/tensor_files/tensor_file.hpp"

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

/// A file in memory, which the readers can open by its path.
class MemoryFile {
 public:
  MemoryFile() = default;
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile() { close(descriptor_); }

  fs::path path() const { return fmt::format("/proc/self/fd/{}", descriptor_); }

 private:
  int descriptor_ = memfd_create("fuzzed", 0);
};

using Members = std::vector<std::pair<const char*, std::string_view>>;

void write_zip(const fs::path& file, const Members& members, bool compressed, bool zip64) {
  const std::unique_ptr<archive, int (*)(archive*)> zip(archive_write_new(), archive_write_free);
  archive_write_set_format_zip(zip.get());
  archive_write_set_format_option(zip.get(), "zip", "compression", compressed ? "deflate" : "store");
  if (zip64) archive_write_set_format_option(zip.get(), "zip", "zip64", "1");
  archive_write_open_filename(zip.get(), file.c_str());
  for (const auto& [name, content] : members) {
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                         archive_entry_free);
    archive_entry_set_pathname(entry.get(), name);
    archive_entry_set_filetype(entry.get(), AE_IFREG);
    archive_entry_set_size(entry.get(), std::ssize(content));
    archive_write_header(zip.get(), entry.get());
    archive_write_data(zip.get(), content.data(), content.size());
  }
}

const std::string tensor_bytes(96, '\1');

/// What torch.save writes for {"logits": Parameter(zeros(4, 6)[1:, ::2])}, without most of its memo.
constexpr std::string_view torch_pickle =
    "\x80\x02}q\0X\6\0\0\0logitsctorch._utils\n_rebuild_parameter\nctorch._utils\n_rebuild_tensor_v2\n"
    "((X\7\0\0\0storagectorch\nFloatStorage\nX\1\0\0\0"
    "0X\3\0\0\0cpuK\x18tQK\6K\3K\3\x86K\6K\2\x86\x89"
    "ccollections\nOrderedDict\nq\1)RtR\x88h\1)R\x87Rs."sv;

Members torch_members(std::string_view pickle) {
  return {{"a/data.pkl", pickle}, {"a/data/0", tensor_bytes}};
}

/// Returns the reader's complaint, if it has one.
std::optional<std::string> import_file(const fs::path& file, std::optional<DType> dtype) {
  try {
    LoadedTensor tensor = read_tensor_file(file, {.dtype = dtype, .most_elements = 4096});
    find_op("sampler.filter")->import_tensor(tensor.view());
    return std::nullopt;
  } catch (const InputError& error) {
    return error.what();
  }
}

/// A seed that the reader refuses would leave most of it unfuzzed.
void require_readable(const fs::path& seed) {
  if (const auto complaint = import_file(seed, DType::float16)) throw std::logic_error(*complaint);
}

void seed_tensors(const fs::path& corpus) {
  const auto npy = [](const std::string& header) {
    return "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + tensor_bytes;
  };
  const std::string plain = npy("{'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), }\n");
  const std::string safe = R"({"logits": {"dtype": "BF16", "shape": [2, 3, 4], "data_offsets": [0, 48]}})";
  write_file(corpus / "npy", plain);
  write_file(corpus / "fortran", npy("{'descr': '>f8', 'fortran_order': True, 'shape': (2, 3, 2), }\n"));
  write_file(corpus / "safetensors",
             static_cast<char>(safe.size()) + std::string(7, '\0') + safe + tensor_bytes);
  write_zip(corpus / "npz", {{"a.npy", plain}, {"logits.npy", plain}}, false, false);
  write_zip(corpus / "deflated", {{"a.npy", plain}}, true, true);
  write_zip(corpus / "pt", torch_members(torch_pickle), false, false);
  for (const char* seed : {"npy", "fortran", "safetensors", "npz", "deflated", "pt"})
    require_readable(corpus / seed);
}

void read_tensor(std::string_view content) {
  const MemoryFile file;
  std::ofstream(file.path(), std::ios::binary) << content;
  import_file(file.path(), std::nullopt);
  import_file(file.path(), DType::bfloat16);
}

void seed_pickles(const fs::path& corpus) { write_file(corpus / "parameter", torch_pickle); }

/// A mutation inside an archive only breaks its checksum, so pickles are mutated alone and then put in one.
void read_pickle(std::string_view pickle) {
  const MemoryFile file;
  write_zip(file.path(), torch_members(pickle), false, false);
  import_file(file.path(), std::nullopt);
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
                                              {"pickle", {seed_pickles, read_pickle}},
                                              {"ptx", {[](const fs::path&) {}, read_ptx}}};
  if (argc < 3 || !readers.contains(argv[1])) {
    fmt::print(stderr, "usage: fuzz-readers case|tensor|pickle|ptx CORPUS [LIBFUZZER_FLAG...]\n");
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
