#include "harness/supervisor/triage.hpp"

#include <algorithm>

#include "harness/run/cases.hpp"

namespace warpsift {
namespace {

/// Past this many investigations of one rule on one entry point, further failures join its first finding.
constexpr std::size_t most_investigations = 8;
/// The second looks at one rule, and their share of the time to shrink a finding.
constexpr std::size_t most_looks = 12;
constexpr double looking_share = 0.3;

/// Whether a shrunk case may show the bug of another. It may have kept any trait that it does not need, but
/// the other is unlikely to have kept more than one.
bool alike(const Traits& shrunk, const Traits& other) {
  return std::ranges::includes(shrunk, other) ||
         (shrunk.size() + 1 == other.size() && std::ranges::includes(other, shrunk));
}

}  // namespace

void Triage::add(const Sighting& sighting, int64_t count) {
  PerEntry& entry = entries_[sighting.entry];
  const std::scoped_lock lock(entry.mutex);
  const auto found = std::ranges::find_if(entry.kinds, [&](const Kind& kind) {
    return kind.failure.same_kind(sighting.failure) && kind.status == sighting.status;
  });
  Kind& kind =
      found != entry.kinds.end() ? *found : entry.kinds.emplace_back(Kind{sighting.failure, sighting.status});

  const auto first_with = [&](Traits Known::*traits) -> const Known* {
    for (const Known& known : kind.known) {
      if (!known.id.empty() && (traits == nullptr || std::ranges::includes(sighting.traits, known.*traits)))
        return &known;
    }
    return nullptr;
  };
  const bool enough = kind.known.size() >= most_investigations;
  const Known* cause = first_with(&Known::traits);
  if (cause == nullptr && (cause = first_with(&Known::needed)) != nullptr && !enough) {
    if (const std::optional<Sighting> other = second_look(kind, *cause, sighting))
      return examine(kind, *other, count);
  }
  if (cause == nullptr && enough) cause = first_with(nullptr);

  if (cause != nullptr) {
    count_towards(session_, cause->id, count);
  } else if (enough) {
    dismiss(sighting, count);
  } else {
    examine(kind, sighting, count);
  }
}

// Some traits, such as a tie, show only once a case is small. So a large one may owe its failure to a trait
// that the known finding lacks, and only shrinking tells.
std::optional<Sighting> Triage::second_look(Kind& kind, const Known& known, const Sighting& sighting) {
  const auto time_left =
      std::chrono::duration_cast<Clock::duration>(session_.settings().shrink_time * looking_share) -
      kind.looking;
  if (sighting.failure.check != Check::oracle || !known.minimised || time_left.count() <= 0 ||
      kind.looked_at.size() >= most_looks || !kind.looked_at.insert(sighting.traits).second) {
    return std::nullopt;
  }
  const Clock::time_point start = Clock::now();
  std::unique_ptr<Worker> worker = borrow_worker();
  const std::optional<Case> small =
      shrink_quickly(session_, *worker, sighting, comparison_, start + time_left);
  give_back(std::move(worker));
  kind.looking += Clock::now() - start;
  if (!small) return std::nullopt;

  Sighting other = sighting;
  other.value = *small;
  other.traits = traits_of(*small, session_.plan().entries[sighting.entry].contract);
  other.index = -1;
  const auto explains = [&](const Known& each) {
    return !each.id.empty() && std::ranges::includes(other.traits, each.needed) &&
           alike(other.traits, each.traits);
  };
  return std::ranges::any_of(kind.known, explains) ? std::nullopt : std::optional(other);
}

void Triage::examine(Kind& kind, const Sighting& sighting, int64_t count) {
  std::optional<Evidence> confirmed;
  std::optional<std::filesystem::path> unshrunk;
  std::unique_ptr<Worker> worker = borrow_worker();
  const std::optional<Evidence> evidence =
      investigate(session_, *worker, sighting, comparison_, [&](const Evidence& whole) {
        confirmed = whole;
        unshrunk = save_unshrunk(session_, whole);
      });
  give_back(std::move(worker));
  if (!evidence) {
    kind.known.emplace_back();
    return dismiss(sighting, count);
  }

  // Only the case as it was generated is known to have passed beside the accepted bug.
  const Entry& entry = session_.plan().entries[sighting.entry];
  const bool apart =
      confirmed && evidence->status == Status::first_seen && accepted_.contains(finding_id(entry, *evidence));
  Known known{.traits = traits_of(evidence->value, entry.contract), .minimised = evidence->minimised};
  known.id = file_finding(session_, sighting, apart ? *confirmed : *evidence, count, apart);
  std::error_code gone;
  if (unshrunk) std::filesystem::remove(*unshrunk, gone);

  // Shrinking may bring in a trait, and the failures to come need not have that one.
  std::ranges::set_intersection(known.traits, sighting.traits,
                                std::inserter(known.needed, known.needed.end()));
  kind.known.push_back(std::move(known));
}

void Triage::dismiss(const Sighting& sighting, int64_t count) {
  const std::string note =
      sighting.failure.check == Check::hang
          ? "a case timed out and did not hang when it was run again; consider a longer --timeout"
          : "a case gave no result and then could not be run again; the machine may be short of memory";
  session_.record([&](Report& report) {
    EntryReport& line = report.entries[sighting.entry];
    line.tally.add(Outcome::failed, -count);
    line.tally.add(Outcome::not_runnable, count);
    if (!contains(line.notes, note)) line.notes.push_back(note);
  });
}

std::unique_ptr<Worker> Triage::borrow_worker() {
  const std::scoped_lock lock(idle_mutex_);
  return idle_ ? std::move(idle_) : session_.take_worker();
}

void Triage::give_back(std::unique_ptr<Worker> worker) {
  const std::scoped_lock lock(idle_mutex_);
  idle_ = std::move(worker);
}

}  // namespace warpsift
