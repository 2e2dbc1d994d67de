#include "tests/harness/command.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include <cstdlib>

#include "model/files.hpp"
#include "model/json.hpp"
#include "reports/text.hpp"

namespace warpsift::test {

namespace fs = std::filesystem;

Scratch::Scratch() {
  std::string pattern = fs::temp_directory_path() / "warpsift's tést $HOME XXXXXX";
  folder_ = mkdtemp(pattern.data());
}

Scratch::~Scratch() { fs::remove_all(folder_); }

Ran Scratch::shell(const std::string& command) const {
  const int status =
      std::system(fmt::format("cd {} && ({}) >output 2>&1", shell_command({folder_}), command).c_str());
  Ran ran{WEXITSTATUS(status), read_file(folder_ / "output")};
  UNSCOPED_INFO(command << "\n" << ran.output);
  return ran;
}

Ran Scratch::warpsift(Words words, const std::string& bugs) {
  const fs::path out = folder_ / fmt::format("out {}", ++runs_);
  words.insert(words.begin(), {"env", "BUGS=" + bugs, program()});
  words.insert(words.end(), {"--out", out});
  Ran ran = shell(shell_command(words));
  ran.out = out;
  if (exists(out / "report.json"))
    ran.report = parse_as<Report>(read_json(out / "report.json"), "report.json");
  return ran;
}

Ran Scratch::search(const std::string& engine, const std::string& target, const std::string& device,
                    Words more, const std::string& bugs) {
  const fs::path corpus = folder_ / fmt::format("corpus {}", ++runs_);
  fs::create_directory(corpus);
  more.insert(more.begin(), {engine, "--target", target, "--device", device, "--corpus", corpus});
  return warpsift(more, bugs);
}

fs::path build_folder() {
  return fs::read_symlink("/proc/self/exe").parent_path().parent_path().parent_path();
}
std::string program() { return build_folder() / "bin/warpsift"; }
std::string broken_plugin() { return build_folder() / "tests/lib/broken.so"; }

bool has_gpu() {
  const bool found = Scratch()
                         .shell(shell_command({program(), "list", "--target", "builtin", "--device", "cuda"}))
                         .exit_code == 0;
  if (!found) fmt::print("SKIPPED: this machine has no GPU\n");
  return found;
}

}  // namespace warpsift::test
