#include "harness/supervisor/triage/filing.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <xxhash.h>

#include <algorithm>

#include "harness/run/cases.hpp"
#include "model/errors.hpp"
#include "model/files.hpp"

namespace warpsift {
namespace {

std::string short_hash(const std::string& text) {
  return fmt::format("{:012x}", XXH3_64bits(text.data(), text.size()) >> 16);
}

std::string saved_text(const Evidence& evidence) {
  Case saved = evidence.value;
  saved.choices.clear();
  if (evidence.minimised || saved.note.empty()) saved.note = evidence.failure.summary;
  return case_text(saved);
}

}  // namespace

std::string finding_id(const Entry& entry, const Evidence& evidence) {
  return short_hash(fmt::format("{}\n{}\n{}\n{}", entry.name, name_of(evidence.failure.check),
                                evidence.failure.rule,
                                fmt::join(traits_of(evidence.value, entry.contract), "\n")));
}

Finding* find_finding(std::vector<Finding>& findings, const std::string& id) {
  const auto found = std::ranges::find(findings, id, &Finding::id);
  return found != findings.end() ? &*found : nullptr;
}

void Filing::save_case(const Finding& finding, const std::string& text) const {
  try {
    write_file(builder_.folder() / finding.case_file, text);
    if (!open_findings_) return;
    const std::filesystem::path file = *open_findings_ / (finding.id + ".json");
    if (!exists(file)) write_file(file, text);
  } catch (const CannotRun& error) {
    // If the disk is full, the job's log may be the only place where the case survives.
    throw CannotRun(fmt::format("{}; the case of {} is\n{}", error.what(), finding.id, text));
  }
}

bool Filing::count_towards(const std::string& id) {
  return builder_.edit([&](Report& report) {
    Finding* const finding = find_finding(report.findings, id);
    if (finding != nullptr) ++finding->count;
    return finding != nullptr;
  });
}

std::string Filing::file(const FailingCase& failing, const Evidence& evidence, bool apart) {
  const Entry& entry = plan_.entries[failing.entry];
  const Traits traits = traits_of(evidence.value, entry.contract);
  Finding finding{.id = finding_id(entry, evidence),
                  .entry = entry.name,
                  .op = evidence.value.op,
                  .failure = evidence.failure,
                  .traits = {traits.begin(), traits.end()},
                  .count = 1,
                  .attempts = evidence.attempts,
                  .reproduced = evidence.reproduced,
                  .minimised = evidence.minimised,
                  .first_seconds = failing.seconds,
                  .first_cases = failing.cases};
  finding.status = evidence.status;
  finding.passes_with = evidence.passes_with;
  // The findings of one entry point are filed by one thread at a time, so no other can take the id meanwhile.
  const bool taken = builder_.edit([&](Report& report) {
    const Finding* const found = find_finding(report.findings, finding.id);
    return found != nullptr && found->status != finding.status;
  });
  if (apart || taken) finding.id = short_hash(fmt::format("{}\n{}", finding.id, name_of(finding.status)));
  if (count_towards(finding.id)) return finding.id;

  finding.case_file = fmt::format("cases/{}.json", finding.id);
  replays_.set(finding, plan_.seed);
  // The case is saved under the lock, so that no checkpoint names a file that does not exist yet.
  builder_.edit([&](Report& report) {
    report.findings.push_back(finding);
    save_case(finding, saved_text(evidence));
  });
  builder_.checkpoint();
  return finding.id;
}

std::optional<std::filesystem::path> Filing::save_unshrunk(const Evidence& evidence) const {
  if (!open_findings_) return std::nullopt;
  const std::string text = saved_text(evidence);
  const std::filesystem::path file =
      *open_findings_ / fmt::format("{}{}.json", unshrunk_prefix, short_hash(text));
  try {
    write_file(file, text);
    return file;
  } catch (const CannotRun&) {
    // Filing the finding will meet the same error, and will report it with the smaller case.
    return std::nullopt;
  }
}

}  // namespace warpsift
