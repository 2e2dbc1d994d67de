#include "reports/publish.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>

#include "model/errors.hpp"
#include "model/files.hpp"
#include "model/json.hpp"
#include "model/run_verdict.hpp"
#include "reports/html/page.hpp"
#include "reports/junit.hpp"
#include "reports/markdown.hpp"
#include "reports/terminal.hpp"

namespace warpsift {
namespace {

namespace fs = std::filesystem;

struct Format {
  const char* file;
  std::string (*render)(const Report&);
};
constexpr std::array formats{Format{"junit.xml", junit_xml}, Format{"summary.md", markdown_summary},
                             Format{"report.html", html_page}};

void print_summary(const Report& report, const fs::path& out) {
  const char* const no_colour = std::getenv("NO_COLOR");
  const bool colour = isatty(STDOUT_FILENO) != 0 && (no_colour == nullptr || *no_colour == '\0');
  fmt::print("{}", terminal_summary(report, out, colour));
}

void write_formats(const Report& report, const fs::path& out) {
  for (const Format& format : formats) write_file(out / format.file, format.render(report));
}

std::optional<Report> report_in(const fs::path& out) {
  try {
    return load_report(out / "report.json");
  } catch (const InputError&) {
    return std::nullopt;
  }
}

}  // namespace

std::string command_of_report(const fs::path& out) {
  const std::optional<Report> report = report_in(out);
  return report ? report->command : "";
}

void withdraw_report(const fs::path& out) {
  // A folder that cannot be changed is reported when the run writes to it.
  std::error_code ignored;
  for (const Format& format : formats) fs::remove(out / format.file, ignored);
  const std::optional<Report> report = report_in(out);
  if (report && verdict_of(*report).exit_code() == exit_clean)
    fs::rename(out / "report.json", out / "report.json.previous", ignored);
}

int publish(Report report, const fs::path& out) {
  // Jobs file findings in any order.
  report.sort_findings();

  // The summary comes first, so that a full disk does not cost the findings.
  print_summary(report, out);
  const std::string text = readable_text(json_of(report));
  write_file(out / "report.json", text);
  // The other formats are made from the stored text, in which invalid UTF-8 has been replaced.
  write_formats(parse_as<Report>(Json::parse(text), "report.json"), out);
  return verdict_of(report).exit_code();
}

fs::path report_file(const fs::path& place) {
  return fs::is_directory(place) ? place / "report.json" : place;
}

Report load_report(const fs::path& file) { return parse_as<Report>(read_json(file), file.string()); }

void publish_again(const fs::path& file, const fs::path& out) {
  Report report = load_report(file);
  report.sort_findings();
  print_summary(report, file.parent_path());
  write_formats(report, out);
}

}  // namespace warpsift
