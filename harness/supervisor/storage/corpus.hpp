// A corpus is a folder of cases. Those under findings/ are open findings, those under accepted/ block
// nothing, those under seeds/ guide the fuzzer, and all others are regression cases. Only regression cases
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

/// Every case under `folder`, by path, but none from the subfolders `excluded`. A file that cannot be read is
/// added to `bad_files` with the cause. Links to folders are followed. A folder that is not there holds none.
std::vector<SavedCase> load_cases(const std::filesystem::path& folder, std::vector<std::string>& bad_files,
                                  const std::vector<std::string>& excluded = {});

/// The regression cases of `--corpus`, or of the bundled corpus without it.
std::vector<SavedCase> load_regression_cases(const CorpusOption& corpus, std::vector<std::string>& bad_files);

/// The corpus that `fuzz` keeps.
std::filesystem::path fuzzing_corpus(const CorpusOption& corpus, const std::filesystem::path& out);

/// `text` as one safe part of a path.
std::string file_name_for(std::string text);

}  // namespace warpsift
