#include <fmt/format.h>

#include <algorithm>

#include "harness/commands/commands.hpp"
#include "harness/commands/selection.hpp"
#include "harness/supervisor/storage/corpus.hpp"
#include "harness/supervisor/verdict/accepted.hpp"
#include "model/errors.hpp"
#include "reports/publish.hpp"
#include "reports/text.hpp"

namespace warpsift {
namespace {

/// The finding, from the report or else from the corpus's history.
Record find_record(const CorpusOption& corpus, const std::filesystem::path& file, const std::string& id) {
  const Report report = exists(file) ? load_report(file) : Report{};

  std::vector<std::string> bad_files;
  std::vector<Record> open = load_records(fuzzing_corpus(corpus, file.parent_path()) / "findings", bad_files);
  std::erase_if(open, [](const Record& record) { return !record.value || record.devices.empty(); });
  if (!exists(file) && open.empty())
    throw InputError(
        fmt::format("{}: no such file; --report or --out names the run that found it", file.string()));

  std::vector<const Finding*> findings;
  for (const Finding& finding : report.findings) findings.push_back(&finding);
  for (const Record& record : open) findings.push_back(&record.finding);
  const std::size_t index = index_of_id(findings, id, file);
  return index < report.findings.size() ? record_of(report, *findings[index], file.parent_path())
                                        : open[index - report.findings.size()];
}

}  // namespace

void accept(const Invocation& invocation, const AcceptOptions& options) {
  if (options.reason.find_first_not_of(" \t\r\n") == std::string::npos)
    throw InputError("--reason: say why it is accepted, such as with a link to its ticket");
  Record record = find_record(options.corpus, report_file(options.report), options.id);
  record.finding.accepted = options.reason;
  record.finding.status = Status::none;
  record.run.clear();
  const std::filesystem::path file = save_record(accepted_folder(options.corpus, invocation.project), record);
  fmt::print("{}", printable(fmt::format("Accepted {} ({}): {}\nCommit {} and the case beside it.\n",
                                         record.finding.id, record.finding.entry,
                                         record.finding.failure.summary, file.string())));
}

}  // namespace warpsift
