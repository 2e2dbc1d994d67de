#include "harness/supervisor/storage/corpus.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "harness/run/cases.hpp"
#include "harness/supervisor/target/installation.hpp"
#include "model/errors.hpp"

namespace warpsift {

namespace fs = std::filesystem;

std::vector<SavedCase> load_cases(const fs::path& folder, std::vector<std::string>& bad_files,
                                  const std::vector<std::string>& excluded) {
  std::vector<fs::path> files;
  std::error_code missing;
  // Links are followed, so a folder may be met twice, or inside itself.
  std::set<fs::path> visited{fs::canonical(folder, missing)};
  for (const std::string& name : excluded) visited.insert(fs::canonical(folder / name, missing));
  for (auto item =
           fs::recursive_directory_iterator(folder, fs::directory_options::follow_directory_symlink, missing);
       item != fs::end(item); ++item) {
    const std::string name = item->path().filename();
    // Hidden files are left behind by editors and archivers, and are not cases.
    if (name.starts_with('.') || (item.depth() == 0 && contains(excluded, name))) {
      item.disable_recursion_pending();
    } else if (item->is_symlink() && !item->exists(missing)) {
      bad_files.push_back(fmt::format("{}: is a link to {}, which is not there", item->path().string(),
                                      fs::read_symlink(item->path()).string()));
      item.disable_recursion_pending();
    } else if (item->is_directory(missing)) {
      if (!visited.insert(fs::canonical(item->path(), missing)).second) item.disable_recursion_pending();
    } else if (name.ends_with(".json") && name != "report.json") {
      files.push_back(item->path());
    }
  }
  std::ranges::sort(files);

  std::vector<SavedCase> cases;
  for (const fs::path& file : files) {
    try {
      cases.push_back({file, load_case(file)});
    } catch (const InputError& error) {
      // Another run on the same corpus may have pruned it just now.
      if (fs::exists(fs::symlink_status(file))) bad_files.emplace_back(error.what());
    }
  }
  return cases;
}

std::vector<SavedCase> load_regression_cases(const CorpusOption& corpus,
                                             std::vector<std::string>& bad_files) {
  return load_cases(corpus.value_or(share_folder() / "corpus"), bad_files, {"accepted", "findings", "seeds"});
}

fs::path fuzzing_corpus(const CorpusOption& corpus, const fs::path& out) {
  return corpus.value_or(out / "corpus");
}

std::string file_name_for(std::string text) {
  const auto unsafe = [](unsigned char letter) {
    return std::isalnum(letter) == 0 && letter != '.' && letter != '_';
  };
  std::ranges::replace_if(text, unsafe, '-');
  if (text.empty() || text.starts_with('.')) text.insert(0, "_");
  return text.substr(0, 120);
}

}  // namespace warpsift
