// A corpus is a folder of cases. Those under findings/ are open findings, those under accepted/ are accepted
// findings, those under seeds/ guide the fuzzer, and all others are regression cases. Only regression cases
// can turn `check` red.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "model/case.hpp"

namespace warpsift {

/// The value of `--corpus`. Without it, each subcommand has its own default.
using CorpusOption = std::optional<std::filesystem::path>;

struct SavedCase {
  std::filesystem::path file;
  Case value;
};

/// Loads every case under `folder`, sorted by path, except those in the subfolders `excluded`. A file that
/// cannot be read is added to `bad_files` with the cause. Links to folders are followed, and a missing folder
/// counts as empty.
std::vector<SavedCase> load_cases(const std::filesystem::path& folder, std::vector<std::string>& bad_files,
                                  const std::vector<std::string>& excluded = {});

/// The regression cases of `--corpus`, or of the bundled corpus without it.
std::vector<SavedCase> load_regression_cases(const CorpusOption& corpus, std::vector<std::string>& bad_files);

/// The corpus that `fuzz` keeps: that of `--corpus`, or else a folder under `out`.
std::filesystem::path fuzzing_corpus(const CorpusOption& corpus, const std::filesystem::path& out);

/// Turns `text` into a name that is safe as one component of a path.
std::string file_name_for(std::string text);

}  // namespace warpsift
