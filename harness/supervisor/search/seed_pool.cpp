#include "harness/supervisor/search/seed_pool.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <xxhash.h>

#include <algorithm>

#include "harness/run/cases.hpp"
#include "harness/supervisor/storage/corpus.hpp"
#include "model/files.hpp"

namespace warpsift {
namespace {

namespace fs = std::filesystem;

constexpr int earlier_run = -2;

std::string digest(const std::string& text) {
  return fmt::format("{:016x}", XXH3_64bits(text.data(), text.size()));
}

std::string suffix_for(const Target& target) {
  const std::vector<std::string>& overrides = target.options().overrides;
  const CaseOptions& cases = target.case_options();
  if (overrides.empty() && cases.min_elements == 1 && !cases.max_elements) return "";
  return "-" + digest(fmt::format("{} {} {}", cases.min_elements, cases.max_elements.value_or(0),
                                  fmt::join(overrides, "\n")))
                   .substr(0, 8);
}

}  // namespace

SeedPool::SeedPool(Target& target, const fs::path& corpus, std::vector<std::string>& bad_files)
    : target_(target),
      usual_folder_(corpus / "seeds" / file_name_for(fs::path(target.name()).filename()) /
                    target.device().kind),
      folder_(fs::path(usual_folder_).concat(suffix_for(target))) {
  std::vector<SavedCase> saved = load_cases(corpus, bad_files, {"findings"});

  // Of several seeds with the same coverage the first is kept, so the shortest come first.
  std::ranges::stable_sort(saved, {}, [](const SavedCase& each) { return each.value.choices.size(); });

  for (const auto& [file, value] : saved) {
    for (std::size_t index = 0; index < target.entry_count(); ++index) {
      const Entry& entry = target.entry(index);
      if (value.op != entry.op->spec.name) continue;
      if (value.choices.empty()) {
        if (entry.op->vary != nullptr && !entry.op->outside(value.recipe, entry.contract))
          target.add_sample(index, value);
        continue;
      }
      // A file may be pruned later only if it has exactly the name that this class would give it.
      const Seed seed{static_cast<int64_t>(index), value.choices};
      const bool own = file == file_of(seed, folder_);
      const bool ours = file.parent_path() == file_of(seed, folder_).parent_path() ||
                        file.parent_path() == file_of(seed, usual_folder_).parent_path();
      if (ours && places_.try_emplace({seed.entry, seed.choices}, seeds_.size()).second)
        seeds_.push_back({seed, earlier_run, own ? State::unproven : State::borrowed});
    }
  }
}

fs::path SeedPool::file_of(const Seed& seed, const fs::path& folder) const {
  return folder / file_name_for(target_.entry(seed.entry).name) / (digest(seed.choices) + ".json");
}

void SeedPool::save(const Seed& seed) const {
  Case value = case_at(target_.plan(), {static_cast<std::size_t>(seed.entry), -1, bytes_of(seed.choices)});
  value.choices = seed.choices;
  write_file(file_of(seed, folder_), case_text(value));
}

std::vector<Seed> SeedPool::take(std::size_t& cursor, int job) {
  const std::scoped_lock lock(mutex_);
  std::vector<Seed> taken;
  for (; cursor < seeds_.size(); ++cursor) {
    const Kept& kept = seeds_[cursor];
    if (kept.job != job && kept.state != State::set_aside && kept.state != State::pruned)
      taken.push_back(kept.seed);
  }
  return taken;
}

void SeedPool::offer(const Seed& seed, int job) {
  {
    const std::scoped_lock lock(mutex_);
    const std::size_t before = reached_.size();
    for (const int64_t counter : seed.reached) reached_.emplace(seed.entry, counter);
    if (reached_.size() == before) return;
    const auto [place, is_new] = places_.try_emplace({seed.entry, seed.choices}, seeds_.size());
    if (is_new) {
      seeds_.push_back({{seed.entry, seed.choices}, job, State::useful});
    } else {
      State& state = seeds_[place->second].state;
      const bool has_file = state != State::pruned;
      if (state == State::unproven || state == State::pruned) state = State::useful;
      if (has_file) return;
    }
  }
  save(seed);
}

void SeedPool::set_aside(const Origin& origin) {
  const std::scoped_lock lock(mutex_);
  const auto place = places_.find({static_cast<int64_t>(origin.entry), hex_of(origin.bytes)});
  if (place != places_.end()) seeds_[place->second].state = State::set_aside;
}

void SeedPool::prune(std::size_t entry) {
  const std::scoped_lock lock(mutex_);
  const auto in_state = [&](State state) {
    return [=](const Kept& kept) {
      return kept.seed.entry == static_cast<int64_t>(entry) && kept.state == state;
    };
  };
  if (std::ranges::none_of(seeds_, in_state(State::unproven))) return;

  // A concurrent run may be deleting the seeds that this run keeps, and keeping those that this run deletes.
  // Each run therefore restores its own seeds after deleting, so that the last one leaves a complete set. It
  // also restores them before deleting, in case it is killed in between.
  const auto put_back = [&] {
    for (const Kept& kept : seeds_) {
      if (in_state(State::useful)(kept) && !exists(file_of(kept.seed, folder_))) save(kept.seed);
    }
  };
  put_back();
  for (Kept& kept : seeds_) {
    if (!in_state(State::unproven)(kept)) continue;
    std::error_code stays;
    fs::remove(file_of(kept.seed, folder_), stays);
    kept.state = State::pruned;
  }
  put_back();
}

std::size_t SeedPool::reached() {
  const std::scoped_lock lock(mutex_);
  return reached_.size();
}

}  // namespace warpsift
