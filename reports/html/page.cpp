#include "reports/html/page.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "model/errors.hpp"
#include "reports/html/pictures.hpp"
#include "reports/templates.hpp"
#include "reports/text.hpp"
#include "reports/wording.hpp"

namespace warpsift {
namespace {

using fmt::format;

/// Beyond this many, findings start folded, so that the page opens as a list.
constexpr std::size_t most_open = 8;

Element add_facts(Element parent, const Facts& facts) {
  const Element list = parent.add("dl");
  for (const Fact& fact : facts) {
    list.add("dt", fact.label);
    list.add("dd", fact.text);
  }
  return list;
}

void add_table(Element parent, const Cells& cells, std::size_t first_numeric) {
  const Element table = parent.add("div").styled("scroll").add("table").styled("list");
  for (const auto& row : cells) {
    const Element line = table.add("tr");
    for (std::size_t column = 0; column < row.size(); ++column) {
      const Element cell = line.add(&row == cells.data() ? "th" : "td", row[column]);
      if (column >= first_numeric) cell.styled("number");
    }
  }
}

Element add_section(Element body, const char* id, const char* title) {
  const Element section = body.add("section").set("id", id);
  section.add("h2", title);
  return section;
}

void add_finding(Element parent, const Report& report, const FindingGroup& group, bool may_open) {
  const Finding& finding = *group.finding;
  const char* const tone = finding.blocks()                                        ? "red"
                           : finding.status == Status::fixed && !finding.flagged() ? "green"
                                                                                   : "amber";
  const Element card =
      parent.add("details").styled(format("finding {}", tone)).set("id", "finding-" + finding.id);
  if (may_open && (finding.blocks() || finding.flagged())) card.set("open", "");
  const Element title = card.add("summary");
  if (const std::string status = status_text(finding); !status.empty())
    title.add("span", status).styled("status");
  title.add("span", kind(group)).styled("kind");
  title.add("span").add("a", finding.id).styled("id").set("href", "#finding-" + finding.id);
  for (const Finding* other : group.others) {
    const std::string anchor = "finding-" + other->id;
    title.add("span").add("a", other->id).styled("id").set("id", anchor).set("href", "#" + anchor);
  }
  if (finding.status < Status::fixed) title.add("span", counted(group.count(), "case")).styled("dim");

  card.add("p", finding.failure.summary).styled("says");
  const Element figures = card.add("div").styled("figures");
  for (const Figure& figure : detail_of(finding.failure).figures) draw_figure(figures, figure);
  add_facts(card, finding_facts(report, group));
}

void add_reach(Element parent, const std::string& entry, const Reach& reach) {
  const Element fold = parent.add("details");
  fold.add("summary",
           format("{}: {}, {} of launching, {}{}", entry, counted(std::ssize(reach.situations), "situation"),
                  counted(reach.signatures, "way"), counted(std::ssize(reach.edges), "edge"),
                  reach.sanitized > 0 ? ", " + counted(reach.sanitized, "sanitized case") : ""));
  Cells edges{{"edge", "with", "what changes"}};
  for (const PathEdge& edge : reach.edges) {
    std::vector<std::string> others;
    for (const auto& [size, value] : edge.with) others.push_back(format("{} = {}", size, value));
    edges.push_back({format("{} from {} to {}", edge.size, edge.below, edge.above),
                     fmt::to_string(fmt::join(others, ", ")), edge.change});
  }
  if (!reach.edges.empty()) add_table(fold, edges, SIZE_MAX);
  Cells situations{{"situation", "variants", "range"}};
  for (const Situation& seen : reach.situations) {
    situations.push_back({seen.name, with_commas(seen.variants),
                          seen.least && seen.most
                              ? format("{} to {}", with_commas(*seen.least), with_commas(*seen.most))
                              : ""});
  }
  if (!reach.situations.empty()) add_table(fold, situations, 1);
}

void add_sources(Element parent, const std::vector<SourceCoverage>& sources) {
  Cells cells{{"source", "lines never run", "run", "with code"}};
  int64_t lines = 0;
  int64_t run = 0;
  for (const SourceCoverage& source : sources) {
    const int64_t ran = source.lines - std::ssize(source.never_run);
    cells.push_back({source.path, runs_text(source.never_run), with_commas(ran), with_commas(source.lines)});
    lines += source.lines;
    run += ran;
  }
  const Element fold = parent.add("details");
  fold.add("summary", format("Kernel source: {} of {} ran", with_commas(run), counted(lines, "line")));
  add_table(fold, cells, 2);
}

void add_coverage(Element section, const Report& report) {
  if (!report.timeline.empty()) {
    std::vector<double> seconds;
    for (const Finding& finding : report.findings) seconds.push_back(finding.first_seconds);
    draw_timeline(section, report.timeline, seconds);
  }
  add_table(section, entry_cells(report), 1);
  for (const EntryReport& entry : report.entries) {
    if (entry.reach) add_reach(section, entry.name, *entry.reach);
  }
  if (!report.sources.empty()) add_sources(section, report.sources);
}

}  // namespace

std::string html_page(const Report& report) {
  const Markup markup;
  markup.root().add("title", format("{} · {} · warpsift", headline(report), report.target));
  const Element body = markup.root().add("body");
  const int exit_code = verdict_of(report).exit_code();
  body.add("h1", headline(report))
      .styled(exit_code == exit_clean      ? "green"
              : exit_code == exit_findings ? "red"
                                           : "amber");
  body.add("p", format("warpsift {}: {}, {} in {:.1f} s", report.command, subject(report),
                       counted(report.total().cases, "case"), report.seconds));
  for (const Facts& facts : {scope_facts(report), comparisons(report), problems(report)}) {
    if (!facts.empty()) add_facts(body, facts);
  }

  const std::vector<FindingGroup> findings = all_groups(report);
  const Element list = body.add("section").set("id", "findings");
  for (std::size_t i = 0; i < findings.size(); ++i) add_finding(list, report, findings[i], i < most_open);

  add_coverage(add_section(body, "coverage", "Coverage"), report);
  if (const Facts facts = untested(report); !facts.empty())
    add_facts(add_section(body, "untested", "Not tested"), facts).styled("prose");
  if (const Facts facts = left_out(report); !facts.empty())
    add_facts(add_section(body, "left-out", "Left out on purpose"), facts).styled("prose");
  if (!report.shards.empty()) add_table(add_section(body, "shards", "Shards"), shard_cells(report), 4);
  const Element run = add_section(body, "run", "Run");
  Facts facts = run_facts(report);
  std::ranges::copy(notes(report), std::back_inserter(facts));
  add_facts(run, facts).styled("prose");
  // The head sets a content security policy that forbids scripts and every fetch.
  return format("{}{}\n</html>\n", template_files().at("head.html"), markup.html());
}

}  // namespace warpsift
