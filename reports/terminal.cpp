#include "reports/terminal.hpp"

#include <fmt/color.h>
#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>

#include "model/detail.hpp"
#include "model/errors.hpp"
#include "reports/text.hpp"
#include "reports/wording.hpp"

namespace warpsift {
namespace {

/// Prints labelled values. The further lines of a value are indented past the labels.
std::string labelled(const Facts& facts) {
  std::size_t width = std::size("expected");
  for (const Fact& fact : facts) width = std::max(width, fact.label.size() + 1);
  std::string text;
  for (const Fact& fact : facts) {
    text +=
        fmt::format("  {:<{}} {}\n", fact.label, width,
                    boost::replace_all_copy(printable(fact.text), "\n", '\n' + std::string(width + 3, ' ')));
  }
  return text;
}

std::string printable_table(Cells cells) {
  for (auto& row : cells) {
    for (std::string& cell : row) cell = printable(cell);
  }
  return table(cells, 1);
}

std::string heading(const Report& report) {
  std::string text = fmt::format("warpsift {}: {}, seed {}\n", report.command, subject(report), report.seed);
  if (const std::string from = origin(report.target_info); !from.empty())
    text += "loaded from " + from + '\n';
  for (const Fact& fact : comparisons(report)) text += fmt::format("{} {}\n", fact.label, fact.text);
  return printable(text) + labelled(scope_facts(report));
}

std::string figure_text(const Figure& figure) {
  Cells cells;
  for (const Figure::Row& row : figure.rows) {
    std::vector<std::string>& line = cells.emplace_back(1, "  " + row.label);
    for (int64_t column = 0; column < std::ssize(row.cells); ++column) {
      const Figure::Cell& cell = row.cells[column];
      if (figure.cut == column) line.emplace_back("|");
      line.push_back(cell.mark == Mark::wrong ? "[" + cell.text + "]" : cell.text);
    }
  }
  return fmt::format("\n  {}\n{}", printable(figure.title), printable_table(std::move(cells)));
}

}  // namespace

std::string figures_text(const Failure& failure) {
  std::string text;
  for (const Figure& figure : detail_of(failure).figures) text += figure_text(figure);
  return text;
}

std::string failure_text(const Failure& failure) {
  return fmt::format("  {}\n{}{}", printable(failure.summary),
                     labelled({{"expected", failure.expected}, {"actual", failure.actual}}),
                     figures_text(failure));
}

std::string terminal_summary(const Report& report, const std::filesystem::path& out, bool colour) {
  using Hue = fmt::terminal_color;
  const auto styled = [&](Hue hue, const std::string& text) {
    return colour ? fmt::format(fmt::emphasis::bold | fmt::fg(hue), "{}", text) : text;
  };
  // A search may have many findings; whoever runs one case again wants to see it.
  const bool with_figures = report.command == "replay" || report.command == "shrink";

  std::string text = fmt::format("{}\n{}\n", heading(report), printable_table(entry_cells(report)));
  if (const Facts facts = left_out(report); !facts.empty() && !with_figures) text += labelled(facts) + '\n';
  for (const FindingGroup& group : all_groups(report)) {
    const Finding* const finding = group.finding;
    const bool former = finding->status >= Status::fixed;
    const Hue hue = finding->blocks()                  ? Hue::red
                    : finding->status == Status::fixed ? Hue::green
                                                       : Hue::yellow;
    const std::string status = status_text(*finding);
    text += fmt::format(
        "{} {}{}{}\n  {}\n{}{}\n", styled(hue, printable((former ? "FORMER " : "FINDING ") + finding->id)),
        printable(kind(group)), former ? "" : ", " + counted(group.count(), "case"),
        status.empty() ? "" : " (" + status + ")", printable(finding->failure.summary),
        labelled(finding_facts(report, group)), with_figures ? figures_text(finding->failure) : "");
  }
  const std::string remarks = labelled(notes(report)) + labelled(problems(report));
  if (!remarks.empty()) text += remarks + '\n';

  return text + fmt::format("{} in {}, {:.1f} s. Report: {}\n",
                            styled(verdict_of(report).exit_code() == exit_clean ? Hue::green : Hue::red,
                                   headline(report)),
                            counted(report.total().cases, "case"), report.seconds,
                            printable((out / "report.json").string()));
}

}  // namespace warpsift
