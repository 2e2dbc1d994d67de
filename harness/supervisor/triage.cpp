#include "harness/supervisor/triage.hpp"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>

#include "harness/run/cases.hpp"
#include "model/files.hpp"
#include "reports/text.hpp"

namespace warpsift {
namespace {

/// Past this many investigations of one rule on one entry point, further failures join its first finding.
constexpr std::ptrdiff_t most_investigations = 8;

std::string finding_id(const std::string& entry, const Failure& failure, const Traits& traits) {
  const std::string text =
      fmt::format("{}\n{}\n{}\n{}", entry, name_of(failure.check), failure.rule, fmt::join(traits, "\n"));
  return fmt::format("{:012x}", XXH3_64bits(text.data(), text.size()) >> 16);
}

std::string replay_command(const Session& session, const Finding& finding) {
  const Settings& settings = session.settings();
  const Settings defaults;
  std::vector<std::string> words{settings.program, "replay", settings.out / finding.case_file, "--target",
                                 settings.target};
  const auto add = [&](const char* flag, const std::string& value) {
    words.insert(words.end(), {flag, value});
  };
  if (finding.entry != finding.op) add("--entry", finding.entry);
  // A replay selects one op, and refuses a key that this op lacks.
  const OpSpec& op = find_op(finding.op)->spec;
  for (const std::string& assignment : settings.overrides) {
    if (has_contract_key(op, assignment)) add("--contract", assignment);
  }
  if (settings.device != defaults.device) add("--device", settings.device);
  if (settings.python != defaults.python) add("--python", settings.python);
  if (settings.seed != defaults.seed && session.device().emulated())
    add("--seed", std::to_string(settings.seed));
  if (settings.timeout) add("--timeout", fmt::format("{:g}s", settings.timeout->count()));
  if (settings.exact_allocations) words.emplace_back("--exact-allocations");
  if (finding.reproduced < finding.attempts) add("--repeat", "500");
  return shell_command(words);
}

/// Adds to the count of the finding `id`; false if there is none yet.
bool count_towards(Report& report, const std::string& id, int64_t count) {
  const auto found = std::ranges::find(report.findings, id, &Finding::id);
  if (found == report.findings.end()) return false;
  found->count += count;
  return true;
}

}  // namespace

std::string file_finding(Session& session, const Sighting& sighting, const Evidence& evidence,
                         int64_t count) {
  const Entry& entry = session.plan().entries[sighting.entry];
  const Traits traits = traits_of(evidence.value, entry.contract);
  Finding finding{.id = finding_id(entry.name, evidence.failure, traits),
                  .entry = entry.name,
                  .op = evidence.value.op,
                  .failure = evidence.failure,
                  .traits = {traits.begin(), traits.end()},
                  .count = count,
                  .attempts = evidence.attempts,
                  .reproduced = evidence.reproduced,
                  .minimised = evidence.minimised,
                  .first_seconds = sighting.seconds,
                  .first_cases = sighting.cases};
  finding.case_file = fmt::format("cases/{}.json", finding.id);
  finding.replay = replay_command(session, finding);

  Case saved = evidence.value;
  saved.choices.clear();
  if (evidence.minimised || saved.note.empty()) saved.note = finding.failure.summary;
  session.record([&](Report& report) {
    if (count_towards(report, finding.id, count)) return;
    report.findings.push_back(finding);
    write_file(session.settings().out / finding.case_file, case_text(saved));
  });
  return finding.id;
}

void Triage::add(const Sighting& sighting, int64_t count) {
  PerEntry& entry = entries_[sighting.entry];
  const std::scoped_lock lock(entry.mutex);
  const auto same_kind = [&](const Known& known) { return known.failure.same_kind(sighting.failure); };
  const bool enough = std::ranges::count_if(entry.known, same_kind) >= most_investigations;
  for (const Known& known : entry.known) {
    if (!same_kind(known)) continue;
    if (enough || (!known.id.empty() && std::ranges::includes(sighting.traits, known.traits))) {
      if (session_.record([&](Report& report) { return count_towards(report, known.id, count); })) return;
    }
  }

  const std::optional<Evidence> evidence = enough ? std::nullopt : investigate(session_, sighting);
  if (!evidence) {
    if (!enough) entry.known.push_back({sighting.failure});
    session_.record([&](Report& report) {
      EntryReport& line = report.entries[sighting.entry];
      const std::string note =
          "a case timed out and did not hang when it was run again; consider a longer --timeout";
      line.tally.add(Outcome::failed, -count);
      line.tally.add(Outcome::not_runnable, count);
      if (!contains(line.notes, note)) line.notes.push_back(note);
    });
    return;
  }

  // Shrinking may bring in a trait, and the failures to come need not have that one.
  Traits needed = traits_of(evidence->value, session_.plan().entries[sighting.entry].contract);
  std::erase_if(needed, [&](const std::string& trait) { return !sighting.traits.contains(trait); });
  entry.known.push_back({sighting.failure, needed, file_finding(session_, sighting, *evidence, count)});
}

}  // namespace warpsift
