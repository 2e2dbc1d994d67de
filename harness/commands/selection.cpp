#include "harness/commands/selection.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "harness/run/cases.hpp"
#include "harness/supervisor/target/selected_ops.hpp"
#include "harness/supervisor/target/target_command.hpp"
#include "model/errors.hpp"
#include "model/json.hpp"
#include "model/suggest.hpp"
#include "reports/publish.hpp"
#include "reports/wording.hpp"

namespace warpsift {
namespace {

namespace fs = std::filesystem;

class Selector {
 public:
  Selector(const SelectionOptions& options, RunOptions& run) : options_(options), run_(run) {}

  void add_path(const fs::path& path) {
    if (fs::is_directory(path) && !exists(report_file(path))) {
      for (SavedCase& saved : load_cases(path, selection_.bad_files))
        selection_.tasks.push_back({std::move(saved)});
      return;
    }
    const fs::path file = report_file(path);
    const Json json = read_json(file);
    if (!json.contains("findings")) {
      selection_.tasks.push_back({{file, parse_case(json, file.string())}, "", finding_beside(file)});
      return;
    }
    const auto report = parse_as<Report>(json, file.string());
    adopt(report, file);
    for (const Finding& finding : report.findings) add_finding(report, file, finding);
  }

  void add_id(const std::string& id, const fs::path& file) {
    if (!exists(file)) {
      throw InputError(
          fmt::format("{}: no such file, and there is no {} to look it up in; --report names another", id,
                      file.string()));
    }
    const Report report = load_report(file);
    const std::vector<const Finding*> findings = all_findings(report);
    const Finding& finding = *findings[index_of_id(findings, id, file)];
    adopt(report, file);
    add_finding(report, file, finding);
  }

  Selection finish() {
    std::vector<std::string>& selected = run_.target.selection.ops;
    const bool every_op = selected.empty();
    for (const Task& task : selection_.tasks) {
      if (every_op && !contains(selected, task.saved.value.op)) selected.push_back(task.saved.value.op);
    }
    // The report's run may have selected more ops than this one, so only the overrides whose keys these ops
    // have are kept.
    std::map<std::string, std::shared_ptr<const Op>> ops;
    for (const Task& task : selection_.tasks) {
      if (!overrides_.empty() && !ops.contains(task.saved.value.op))
        ops[task.saved.value.op] = whole_op_of(task.saved.value);
    }
    if (run_.target.overrides.empty()) {
      std::ranges::copy_if(
          overrides_, std::back_inserter(run_.target.overrides), [&](const std::string& assignment) {
            return std::ranges::any_of(ops, [&](const auto& named) {
              return selects(selected, *named.second) && has_contract_key(named.second->spec, assignment);
            });
          });
    }
    return std::move(selection_);
  }

 private:
  /// If the file is the case of a finding in the report of the folder above, returns that finding.
  static std::optional<Finding> finding_beside(const fs::path& file) {
    const fs::path folder = fs::absolute(file).parent_path();
    if (folder.filename() != "cases") return std::nullopt;
    try {
      for (const Finding& finding : load_report(folder.parent_path() / "report.json").findings) {
        if (finding.id == file.stem()) return finding;
      }
    } catch (const InputError&) {
      // A case can be replayed without its report.
    }
    return std::nullopt;
  }

  /// Takes from a report the flags that the user left out.
  void adopt(const Report& report, const fs::path& file) {
    std::error_code absent;
    if (options_.writes_report && fs::equivalent(file, run_.report.out / "report.json", absent)) {
      throw InputError(
          fmt::format("--out: the replay's report would replace {}; choose another folder", file.string()));
    }
    if (!options_.seed_given) run_.cases.seed = report.seed;
    if (options_.target_given && run_.target.name != report.target) return;
    // A report may come from anyone, so it must not choose code to run.
    const TargetKind kind = kind_of_target(report.target);
    const bool names_code =
        kind != TargetKind::bundled && (kind != TargetKind::library || contains(report.target, '@'));
    if (!options_.target_given && names_code) {
      throw InputError(fmt::format("{}: target: \"{}\" is code on disk; name it with --target to run it",
                                   file.string(), report.target));
    }
    run_.target.name = report.target;
    overrides_ = report.overrides;
  }

  void add_finding(const Report& report, const fs::path& file, const Finding& finding) {
    const fs::path case_file = file.parent_path() / finding.case_file;
    selection_.tasks.push_back(
        {{case_file, load_case(case_file)}, run_.target.name == report.target ? finding.entry : "", finding});
  }

  const SelectionOptions& options_;
  RunOptions& run_;
  std::vector<std::string> overrides_;
  Selection selection_;
};

}  // namespace

std::vector<std::size_t> Task::entries_in(const Target& target) const {
  const std::vector<Entry>& all = target.plan().entries;
  // If this target has the finding's own entry point, as another build of the same target does, only that one
  // runs.
  const bool has_own = finding && target.options().selection.entries.empty() &&
                       std::ranges::count(all, finding->entry, &Entry::name) > 0;
  const std::string& wanted = has_own ? finding->entry : entry;
  std::vector<std::size_t> entries;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (all[i].op->spec.name == saved.value.op && (wanted.empty() || wanted == all[i].name))
      entries.push_back(i);
  }
  return entries;
}

const Task& Selection::only(const char* flag) const {
  const std::size_t count = tasks.size() + bad_files.size();
  if (count > 1)
    throw InputError(
        fmt::format("{} takes one case, and these are {}; name a finding by its id", flag, count));
  return tasks.front();
}

bool looks_like_id(std::string_view word) {
  return word.size() >= 4 && word.size() <= 12 &&
         word.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::size_t index_of_id(const std::vector<const Finding*>& findings, const std::string& start,
                        const fs::path& report) {
  std::vector<std::string_view> ids;
  std::set<std::string_view> found;
  for (const Finding* finding : findings) {
    ids.push_back(finding->id);
    if (finding->id == start || (looks_like_id(start) && finding->id.starts_with(start)))
      found.insert(finding->id);
  }
  if (found.empty()) {
    throw InputError(fmt::format("{} has no finding \"{}\"; {}", report.string(), start,
                                 ids.empty() ? "it has none" : suggestion(start, ids)));
  }
  if (found.size() > 1) {
    throw InputError(
        fmt::format("{}: the ids of {} findings begin with \"{}\"", report.string(), found.size(), start));
  }
  return std::ranges::find(ids, *found.begin()) - ids.begin();
}

Selection select_cases(const std::vector<std::string>& words, const SelectionOptions& options,
                       RunOptions& run) {
  Selector selector(options, run);
  for (const std::string& word : words) {
    if (looks_like_id(word) && !fs::exists(word)) {
      selector.add_id(word, report_file(options.report));
    } else {
      selector.add_path(word);
    }
  }
  Selection selection = selector.finish();
  if (selection.tasks.empty())
    throw InputError(selection.bad_files.empty() ? words[0] + ": holds no case to replay"
                                                 : selection.bad_files[0]);
  return selection;
}

}  // namespace warpsift
