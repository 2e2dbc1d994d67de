#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <cmath>
#include <set>

#include "reports/repro/source.hpp"
#include "reports/templates.hpp"

namespace warpsift {
namespace {

using namespace repro;
using fmt::arg;
using fmt::format;

constexpr Language python = Language::python;

/// Code that contains the first text of a pair needs the import that is its second.
constexpr std::pair<const char*, const char*> standard_imports[] = {
    {"array.array(", "import array\n"},
    {"Mapping)", "from collections.abc import Mapping\n"},
    {"Path(", "from pathlib import Path\n"},
    {"ml_dtypes.", "import ml_dtypes\n"},
    {"pytest.", "import pytest\n"}};

class PytestWriter {
 public:
  PytestWriter(const Repro& repro, const PythonEntry& entry)
      : repro_(repro), entry_(entry), torch_(entry.arrays == "torch"), stem_("test_" + repro.finding.id) {}

  ReproFiles program() {
    std::string calls = entry_.is_class ? format("    instance = {}()\n", entry_.kernel) : "";
    for (std::size_t call = 0; call < repro_.calls.size(); ++call)
      calls += (call > 0 ? "\n" : "") + call_text(call);
    calls += assertion();
    const std::string helpers = helpers_for(calls, python);

    std::string rule = repro_.finding.failure.rule;
    std::ranges::replace_if(
        rule, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
    std::vector<std::string> parameters;
    if (!entry_.fixture.empty()) parameters.push_back(entry_.fixture);
    std::string decorator;
    if (repro_.runs > 1) {
      decorator = filled("python/run_often.py.in", arg("runs", repro_.runs));
      parameters.emplace_back("attempt");
    }

    // The template's first two lines hold no text of a user's, since Python would take an encoding from
    // there.
    files_.program = stem_ + ".py";
    files_.contents[files_.program] =
        filled("python/test.py.in", arg("stem", stem_), arg("story", commented(story(repro_), python)),
               arg("imports", imports_for(entry_.source + helpers + decorator + calls)),
               arg("device", quoted(repro_.device, python)), arg("entry", entry_.source),
               arg("library", template_files().at(torch_ ? "python/with_torch.py" : "python/with_numpy.py")),
               arg("support", template_files().at("python/support.py")), arg("helpers", helpers),
               arg("decorator", decorator), arg("rule", rule),
               arg("parameters", fmt::to_string(fmt::join(parameters, ", "))), arg("calls", calls));
    return files_;
  }

 private:
  std::string imports_for(const std::string& code) const {
    std::set<std::string> lines{"from math import inf, isnan, nan, prod  # noqa: F401\n",
                                torch_ ? "import torch\n" : "import numpy as np\n"};
    for (const std::string& line : entry_.imports) lines.insert(line + '\n');
    for (const auto& [use, line] : standard_imports) {
      if (code.find(use) != std::string::npos) lines.insert(line);
    }
    std::vector<std::string> sorted(lines.begin(), lines.end());
    std::ranges::stable_partition(sorted, [](const std::string& line) { return line.starts_with("import"); });
    return fmt::to_string(fmt::join(sorted, ""));
  }

  std::string dtype_text(DType dtype) const {
    const bool in_numpy = is_integer(dtype) || (size_of(dtype) > 1 && dtype != DType::bfloat16);
    return format("{}.{}", torch_ ? "torch" : in_numpy ? "np" : "ml_dtypes", name_of(dtype));
  }

  std::string values_text(const RecordedArgument& argument, const std::string& name) {
    const Contents contents = contents_of(argument, false);
    std::string text;
    if (contents.form == Contents::Form::list) {
      text = format("[{}]", listed(contents.items, argument.layout.shape, "    "));
    } else if (contents.form == Contents::Form::file) {
      const std::string file = format("{}_{}.bin", stem_, name);
      files_.contents[file] = argument.elements;
      text =
          format("from_file({}, \"{}\")", quoted(file, python), "-BH-I---Q"[size_of(argument.layout.dtype)]);
    } else {
      std::vector<std::string> pairs;
      for (std::size_t i = 0; i < contents.items.size(); ++i)
        pairs.push_back(format("{}: {}", contents.places[i], contents.items[i]));
      text = format("sparse({}, {}, {{{}}})", contents.count, contents.usual, listed(pairs, {}, "    "));
    }
    return format(", {}{}", text, contents.bits ? ", raw=True" : "");
  }

  std::string declaration(const RecordedArgument& argument, const std::string& name) {
    const Layout& layout = argument.layout;
    const bool dense = layout == Layout::dense(layout.dtype, layout.shape);
    return format(
        "    {} = tensor({}, [{}]{}{}{})\n", name, dtype_text(layout.dtype), fmt::join(layout.shape, ", "),
        argument.role == Role::output ? "" : values_text(argument, name),
        dense ? "" : format(", strides=[{}], offset={}", fmt::join(layout.strides, ", "), layout.offset),
        argument.on_host && torch_ ? ", device=\"cpu\"" : "");
  }

  /// What a function gets of a call's arguments, by the rules of the Python worker.
  std::vector<std::string> keywords(std::size_t number, const std::string& verb) const {
    const std::vector<RecordedArgument>& arguments = repro_.calls[number].arguments;
    const PythonEntry::Parameters& parameters = entry_.verbs.at(verb);
    std::vector<std::string> words;
    for (const RecordedArgument& argument : arguments) {
      if (!contains(parameters.names, argument.name) &&
          (!parameters.takes_rest || argument.role == Role::output))
        continue;
      words.push_back(
          format("{}={}", argument.name,
                 argument.is_scalar() ? scalar_text(argument) : variable(repro_, number, argument.name)));
    }
    for (const std::string& name : parameters.names) {
      if (name == "workspace" || std::ranges::count(arguments, name, &RecordedArgument::name) > 0) continue;
      const char* const stream =
          torch_ && repro_.device == "cuda" ? "torch.cuda.current_stream().cuda_stream" : "0";
      words.push_back(format("{}={}", name, name == "stream" ? stream : "None"));
    }
    return words;
  }

  /// The keywords of `store`: the outputs that the function returns, in its order.
  std::vector<std::string> returned(std::size_t number) const {
    const RecordedCall& call = repro_.calls[number];
    std::vector<std::string> wanted;
    for (const RecordedArgument& argument : call.arguments) {
      if (argument.role == Role::output && !contains(entry_.verbs.at(call.verb).names, argument.name))
        wanted.push_back(argument.name);
    }
    if (wanted.empty()) return {};
    std::vector<std::string> order = call.verb == "run" ? entry_.returns : std::vector<std::string>();
    std::ranges::copy_if(wanted, std::back_inserter(order),
                         [declared = order](const std::string& name) { return !contains(declared, name); });
    for (std::string& name : order)
      name += "=" + (contains(wanted, name) ? variable(repro_, number, name) : "None");
    return order;
  }

  /// A call on one line, or with a line for each argument if that would be long.
  static std::string statement(const std::string& function, const std::vector<std::string>& words) {
    const std::string line = format("    {}({})\n", function, fmt::join(words, ", "));
    return line.size() <= 110
               ? line
               : format("    {}(\n        {},\n    )\n", function, fmt::join(words, ",\n        "));
  }

  std::string call_text(std::size_t number) {
    const RecordedCall& call = repro_.calls[number];
    std::string text;
    for (const RecordedArgument& argument : call.arguments) {
      if (!argument.is_scalar()) text += declaration(argument, variable(repro_, number, argument.name));
    }
    if (call.mode == CallMode::replay) return text + replay_text(number);
    std::vector<std::string> words = keywords(number, call.verb);
    const PythonEntry::Parameters& parameters = entry_.verbs.at(call.verb);
    if (call.verb == "run" && repro_.workspace != Workspace::none &&
        (parameters.takes_rest || contains(parameters.names, "workspace"))) {
      text += statement("size = " + entry_.workspace_bytes, keywords(number, "workspace"));
      text += format("    workspace = tensor({}, [int(size)])\n{}", dtype_text(DType::uint8),
                     repro_.workspace == Workspace::zeroed ? "    workspace[:] = 0\n" : "");
      words.emplace_back("workspace=workspace");
    }
    const std::string function = entry_.is_class ? "instance." + call.verb : entry_.kernel;
    std::vector<std::string> outputs = returned(number);
    if (!outputs.empty()) outputs.insert(outputs.begin(), "result");
    const std::string launch = outputs.empty()
                                   ? statement(function, words)
                                   : statement("result = " + function, words) + statement("store", outputs);
    if (call.mode == CallMode::launch) return text + launch;
    const std::string indented = "    " + boost::replace_all_copy(launch, "\n    ", "\n        ");
    return text + filled("python/capture.py.in", arg("launch", indented));
  }

  /// The graph is that of the first call.
  std::string replay_text(std::size_t number) const {
    std::vector<std::string> words{"graph"};
    for (const RecordedArgument& argument : repro_.calls[number].arguments) {
      if (!argument.on_host)
        words.push_back(
            format("({}, {})", variable(repro_, 0, argument.name), variable(repro_, number, argument.name)));
    }
    const PythonEntry::Parameters& parameters = entry_.verbs.at("run");
    const bool zeroes = repro_.workspace == Workspace::zeroed &&
                        (parameters.takes_rest || contains(parameters.names, "workspace"));
    return (zeroes ? "    workspace[:] = 0\n" : "") + statement("replay", words);
  }

  std::string condition_text(const Condition& condition) const {
    const Assertion assertion = assertion_of(repro_, condition);
    const std::string tensor = condition.bits ? format("bits({})", assertion.tensor) : assertion.tensor;
    const std::string first = format("{}[{}", tensor, fmt::join(assertion.index, ", "));
    // Poison is past the integers that a claim holds exactly.
    const bool whole = (condition.bits || is_integer(assertion.argument.layout.dtype)) &&
                       std::ranges::all_of(condition.values, [](const ValueRange& range) {
                         return std::abs(range.low) < 0x1p53;
                       });
    if (condition.length == 1 && condition.fewest == 1)
      return match_text(assertion, format("{}({}])", whole ? "int" : "float", first), python);
    const std::string each =
        format("{} for x in {}:{}].tolist()", match_text(assertion, whole ? "x" : "float(x)", python), first,
               assertion.index.back() + condition.length);
    if (condition.fewest == condition.length) return format("all({})", each);
    return count_text(condition, format("sum({})", each), python);
  }

  std::string assertion() const {
    std::string text = torch_ && repro_.device == "cuda" ? "    torch.cuda.synchronize()\n" : "";
    if (checks_guards(repro_)) {
      for (const RecordedArgument& argument : repro_.calls.back().arguments) {
        if (!argument.is_scalar())
          text += format("    assert guards_intact({})\n",
                         variable(repro_, repro_.calls.size() - 1, argument.name));
      }
      return text;
    }
    if (!repro_.equal.empty()) {
      const auto bits = [&](const Condition& element) {
        const Assertion at = assertion_of(repro_, element);
        return format("bits({})[{}].item()", at.tensor, fmt::join(at.index, ", "));
      };
      return text + format("    assert {} == {}\n", bits(repro_.equal[0]), bits(repro_.equal[1]));
    }
    const std::optional<Claim>& claim = detail_of(repro_.finding.failure).claim;
    if (!claim) return text;
    if (claim->given.empty()) return text + format("    assert {}\n", condition_text(claim->holds));
    std::vector<std::string> given;
    for (const Condition& condition : claim->given) given.push_back(condition_text(condition));
    return text + filled("python/same_choices.py.in",
                         arg("choices", fmt::to_string(fmt::join(given, ",\n        "))),
                         arg("claim", condition_text(claim->holds)));
  }

  const Repro& repro_;
  const PythonEntry& entry_;
  bool torch_;
  std::string stem_;
  ReproFiles files_;
};

}  // namespace

ReproFiles pytest_repro(const Repro& repro, const PythonEntry& entry) {
  return PytestWriter(repro, entry).program();
}

}  // namespace warpsift
