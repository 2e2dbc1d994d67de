#include <fmt/format.h>

#include <algorithm>

#include "harness/commands/commands.hpp"
#include "harness/supervisor/accepted.hpp"
#include "harness/supervisor/corpus.hpp"
#include "model/errors.hpp"
#include "model/json.hpp"
#include "model/suggest.hpp"
#include "reports/text.hpp"

namespace warpsift {
namespace {

/// The finding, from the latest report or else from the corpus's history.
Record find_record(const Settings& settings, const std::string& id) {
  std::vector<std::string> ids;
  const std::filesystem::path file = settings.out / "report.json";
  if (exists(file)) {
    const auto report = parse_as<Report>(read_json(file), file.string());
    for (const Finding& finding : report.findings) {
      ids.push_back(finding.id);
      if (finding.id != id) continue;
      Record record = record_of(report, finding, settings.out);
      const auto entry = std::ranges::find(report.entries, finding.entry, &EntryReport::name);
      if (entry != report.entries.end()) record.outcomes = entry->outcomes;
      return record;
    }
  }
  std::vector<std::string> bad_files;
  for (Record& record : load_records(corpus_of(settings) / "findings", bad_files)) {
    if (!record.value || record.devices.empty()) continue;
    ids.push_back(record.finding.id);
    if (record.finding.id == id) return record;
  }
  if (!exists(file) && ids.empty())
    throw InputError(fmt::format("{}: no such file; --out names the run that found it", file.string()));
  throw InputError(fmt::format(
      "{} has no finding \"{}\"; {}", file.string(), id,
      ids.empty() ? "it has none" : suggestion(id, std::vector<std::string_view>(ids.begin(), ids.end()))));
}

}  // namespace

void accept(const Settings& settings, const std::string& id, const std::string& reason) {
  if (reason.find_first_not_of(" \t\r\n") == std::string::npos)
    throw InputError("--reason: say why it is accepted, such as with a link to its ticket");
  Record record = find_record(settings, id);
  record.finding.accepted = reason;
  record.finding.status = Status::none;
  record.run.clear();
  const std::filesystem::path file = save_record(accepted_folder(settings), record);
  fmt::print("{}",
             printable(fmt::format("Accepted {} ({}): {}\nCommit {} and the case beside it.\n", id,
                                   record.finding.entry, record.finding.failure.summary, file.string())));
}

}  // namespace warpsift
