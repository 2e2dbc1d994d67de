#include "reports/terminal.hpp"

#include <fmt/color.h>
#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>

#include "model/errors.hpp"
#include "reports/text.hpp"

namespace warpsift {
namespace {

/// A labelled value, whose further lines stay clear of the labels.
std::string labelled(std::string_view label, const std::string& text) {
  const std::string trimmed = text.substr(0, text.find_last_not_of('\n') + 1);
  return fmt::format("  {:<9} {}\n", label,
                     boost::replace_all_copy(printable(trimmed), "\n", "\n            "));
}

std::string heading(const Report& report) {
  const TargetInfo& info = report.target_info;
  std::string text = fmt::format("warpsift {}: {}{}{} on {} ({}), seed {}\n", report.command, report.target,
                                 info.version.empty() ? "" : " ", info.version, report.device.kind,
                                 report.device.name, report.seed);
  if (!info.path.empty()) {
    text += fmt::format("loaded from {}{}{}{}\n", info.path, info.commit.empty() ? "" : " at ", info.commit,
                        info.dirty.value_or(false) ? ", with uncommitted changes" : "");
  }
  return printable(text);
}

std::string entry_table(const Report& report) {
  std::vector<std::vector<std::string>> rows{
      {"entry point", "cases", "failed", "undecided", "declined", "not runnable"}};
  for (const EntryReport& entry : report.entries) {
    const Tally& tally = entry.tally;
    rows.push_back({printable(entry.name), with_commas(tally.cases), with_commas(tally.failed),
                    with_commas(tally.undecided), with_commas(tally.declined),
                    with_commas(tally.not_runnable)});
  }
  return table(rows, 1);
}

std::string finding_details(const Finding& finding) {
  std::string text = fmt::format("  {}\n", printable(finding.failure.summary));
  text += labelled("expected", finding.failure.expected) + labelled("actual", finding.failure.actual);
  if (!finding.traits.empty()) text += labelled("needs", fmt::to_string(fmt::join(finding.traits, ", ")));
  if (finding.reproduced < finding.attempts) {
    text += labelled("flaky",
                     fmt::format("failed in {} of {} further runs", finding.reproduced, finding.attempts));
  }
  return text + labelled("replay", finding.replay);
}

std::string remarks(const Report& report) {
  std::string text;
  for (const std::string& note : report.notes) text += labelled("note", note);
  for (const EntryReport& entry : report.entries) {
    for (const std::string& note : entry.notes) text += labelled("note", entry.name + ": " + note);
    if (entry.least_shift > 0) {
      text += labelled(
          "note",
          fmt::format("{}: the most sensitive case would have seen {:.2g} % of a row's mass misplaced",
                      entry.name, 100 * entry.least_shift));
    }
  }
  for (const std::string& file : report.bad_files) text += labelled("bad file", file);
  for (const std::string& error : report.errors) text += labelled("error", error);
  return text.empty() ? text : text + '\n';
}

}  // namespace

std::string terminal_summary(const Report& report, const std::filesystem::path& out, bool colour) {
  const auto styled = [&](fmt::terminal_color hue, const std::string& text) {
    return colour ? fmt::format(fmt::emphasis::bold | fmt::fg(hue), "{}", text) : text;
  };
  std::string text = fmt::format("{}\n{}\n", heading(report), entry_table(report));
  for (const Finding& finding : report.findings) {
    text += fmt::format("{} {}: {}/{}, {}\n{}\n", styled(fmt::terminal_color::red, "FINDING " + finding.id),
                        printable(finding.entry), name_of(finding.failure.check), finding.failure.rule,
                        counted(finding.count, "case"), finding_details(finding));
  }
  text += remarks(report);

  const auto findings = static_cast<int64_t>(report.findings.size());
  const bool clean = report.exit_code() == exit_clean;
  const std::string verdict = findings > 0 ? counted(findings, "finding")
                              : clean      ? "No findings"
                                           : "Incomplete: no findings";
  return text + fmt::format("{} in {}, {:.1f} s. Report: {}\n",
                            styled(clean ? fmt::terminal_color::green : fmt::terminal_color::red, verdict),
                            counted(report.total().cases, "case"), report.seconds,
                            printable((out / "report.json").string()));
}

}  // namespace warpsift
