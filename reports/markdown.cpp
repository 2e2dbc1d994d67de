// Text from a target or a user is always set as code: there it makes no markup, no link and no mention.
#include "reports/markdown.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>

#include "model/errors.hpp"
#include "reports/terminal.hpp"
#include "reports/text.hpp"
#include "reports/wording.hpp"

namespace warpsift {
namespace {

using fmt::format;

/// GitHub refuses a comment of more than 65,536 characters.
constexpr std::size_t most_bytes = 60000;
constexpr std::size_t longest_line = 300;
constexpr std::size_t longest_block = 6000;
constexpr std::size_t most_listed = 30;

std::string clipped(std::string text, std::size_t bytes) {
  if (text.size() <= bytes) return text;
  while ((static_cast<unsigned char>(text[bytes]) & 0xC0) == 0x80) --bytes;  // Inside a character.
  return text.substr(0, bytes) + " ...";
}

/// The shortest run of at least `least` backticks that the text lacks.
std::string fence_for(const std::string& text, std::size_t least) {
  std::string fence(least, '`');
  while (text.find(fence) != std::string::npos) fence += '`';
  return fence;
}

std::string code(const std::string& text) {
  if (text.empty()) return "";
  std::string line = clipped(printable(text), longest_line);
  std::ranges::replace(line, '\n', ' ');
  const std::string fence = fence_for(line, 1);
  return format("{0}{1}{2}{1}{0}", fence, fence.size() > 1 ? " " : "", line);
}

/// Markdown splits a table into cells before it recognises code, so a bar must be escaped even there.
std::string code_cell(const std::string& text) { return boost::replace_all_copy(code(text), "|", "\\|"); }

std::string block(const std::string& text) {
  const std::string safe = clipped(printable(text.substr(0, text.find_last_not_of('\n') + 1)), longest_block);
  return format("{0}text\n{1}\n{0}\n\n", fence_for(safe, 3), safe);
}

/// Splits facts over several code blocks, so that only a fact that is too long by itself is clipped.
std::vector<std::string> blocks_of(const Facts& facts) {
  std::vector<std::string> parts;
  for (const Fact& fact : facts) {
    const std::string line = printable(lines_of({fact}));
    if (parts.empty() || parts.back().size() + line.size() > longest_block) parts.emplace_back();
    parts.back() += line;
  }
  std::ranges::transform(parts, parts.begin(), block);
  return parts;
}

/// `title` must be safe as HTML.
std::string folded(std::string_view title, const std::string& body) {
  return format("<details><summary>{}</summary>\n\n{}</details>\n\n", title, body);
}

std::string overview(const std::vector<FindingGroup>& findings) {
  const bool compared = std::ranges::any_of(
      findings, [](const FindingGroup& group) { return !status_text(*group.finding).empty(); });
  std::string text = format("| Finding |{} Entry point | Check | Cases |\n|---|{}---|---|--:|\n",
                            compared ? " Status |" : "", compared ? "---|" : "");
  for (std::size_t i = 0; i < std::min(findings.size(), most_listed); ++i) {
    const Finding& finding = *findings[i].finding;
    std::string status = status_text(finding);
    if (!status.empty() && (finding.blocks() || finding.flagged())) status = "**" + status + "**";
    text += format("| {} |{} {} | {} | {} |\n", code_cell(finding.id), compared ? " " + status + " |" : "",
                   code_cell(entries_of(findings[i])),
                   code_cell(format("{}/{}", name_of(finding.failure.check), finding.failure.rule)),
                   finding.status < Status::fixed ? with_commas(findings[i].count()) : "");
  }
  return text + '\n';
}

std::string section(const Report& report, const FindingGroup& group) {
  const Finding& finding = *group.finding;
  const std::string status = status_text(finding);
  const std::string title = format("#### {} {}{}\n\n", code(finding.id), code(kind(group)),
                                   status.empty() ? "" : " (" + status + ")");
  // A long traceback must not push the replay command out.
  Facts facts = finding_facts(report, group, true);
  for (Fact& fact : facts) fact.text = clipped(fact.text, longest_block / 5);
  const std::string body = block(format("{}\n\n{}{}", clipped(finding.failure.summary, longest_block / 5),
                                        lines_of(facts), figures_text(finding.failure)));
  return title + (finding.blocks() || finding.flagged() ? body : folded("Details", body));
}

}  // namespace

std::string markdown_summary(const Report& report) {
  std::string text;
  bool cut = false;
  const auto append = [&](const std::string& part) {
    if (text.size() + part.size() <= most_bytes) return void(text += part);
    cut = true;
  };

  const int exit_code = verdict_of(report).exit_code();
  append(format("### {} warpsift: {}\n\n",
                exit_code == exit_clean      ? "✅"
                : exit_code == exit_findings ? "❌"
                                             : "⚠️",
                headline(report)));
  append(format("{} of {}: {} in {:.1f} s, seed {}.\n\n", code(report.command), code(subject(report)),
                counted(report.total().cases, "case"), report.seconds, report.seed));
  for (const Facts& facts : {scope_facts(report), comparisons(report), problems(report)}) {
    if (!facts.empty()) append(block(lines_of(facts)));
  }

  const std::vector<FindingGroup> findings = all_groups(report);
  if (!findings.empty()) append(overview(findings));
  for (std::size_t i = 0; i < std::min(findings.size(), most_listed); ++i)
    append(section(report, findings[i]));

  append(folded("Entry points", block(table(entry_cells(report), 1) + '\n' + lines_of(notes(report)))));
  if (const Facts facts = untested(report); !facts.empty())
    append(folded("Not tested", block(lines_of(facts))));
  if (!report.shards.empty()) append(folded("Shards", block(table(shard_cells(report), 4))));
  append(folded("Run", block(lines_of(run_facts(report)))));
  // These come last, since a large target's reasons may not all fit.
  for (const std::string& reasons : blocks_of(left_out(report)))
    append(folded("Left out on purpose", reasons));
  return cut || findings.size() > most_listed ? text + "This summary is cut short; `report.html` has all.\n"
                                              : text;
}

}  // namespace warpsift
