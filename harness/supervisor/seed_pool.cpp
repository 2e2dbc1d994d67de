#include "harness/supervisor/seed_pool.hpp"

#include <fmt/core.h>
#include <xxhash.h>

#include "harness/run/cases.hpp"
#include "harness/supervisor/corpus.hpp"
#include "model/files.hpp"

namespace warpsift {

namespace fs = std::filesystem;

SeedPool::SeedPool(Session& session, const fs::path& corpus)
    : session_(session),
      folder_(corpus / "seeds" / file_name_for(fs::path(session.settings().target).filename()) /
              session.device().kind) {
  std::vector<std::string> bad_files;
  const std::vector<SavedCase> saved = load_cases(corpus, bad_files, {"findings"});
  session.record([&](Report& report) { report.bad_files = bad_files; });

  for (std::size_t index = 0; index < session.plan().entries.size(); ++index) {
    Entry& entry = session.plan().entries[index];
    const fs::path own_folder = folder_of(index);
    for (const auto& [file, value] : saved) {
      if (value.op != entry.op->spec.name) continue;
      if (value.choices.empty()) {
        if (entry.op->vary != nullptr && !entry.op->outside(value.recipe, entry.contract))
          entry.samples.push_back(value);
      } else if (file.parent_path() == own_folder && stored_.emplace(index, value.choices).second) {
        seeds_.push_back({{static_cast<int64_t>(index), value.choices}, -2});
      }
    }
  }
}

fs::path SeedPool::folder_of(std::size_t entry) const {
  return folder_ / file_name_for(session_.plan().entries[entry].name);
}

std::vector<Seed> SeedPool::take(std::size_t& cursor, int job) {
  const std::scoped_lock lock(mutex_);
  std::vector<Seed> taken;
  for (; cursor < seeds_.size(); ++cursor) {
    if (seeds_[cursor].job != job) taken.push_back(seeds_[cursor].seed);
  }
  return taken;
}

void SeedPool::offer(const Seed& seed, int job) {
  {
    const std::scoped_lock lock(mutex_);
    const std::size_t before = reached_.size();
    for (const int64_t counter : seed.reached) reached_.emplace(seed.entry, counter);
    if (reached_.size() == before || !stored_.emplace(seed.entry, seed.choices).second) return;
    seeds_.push_back({{seed.entry, seed.choices}, job});
  }
  const auto entry = static_cast<std::size_t>(seed.entry);
  Case value = case_at(session_.plan(), {entry, -1, bytes_of(seed.choices)});
  value.choices = seed.choices;
  write_file(
      folder_of(entry) / fmt::format("{:016x}.json", XXH3_64bits(seed.choices.data(), seed.choices.size())),
      case_text(value));
}

std::size_t SeedPool::reached() {
  const std::scoped_lock lock(mutex_);
  return reached_.size();
}

}  // namespace warpsift
