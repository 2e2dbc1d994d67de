#include <fmt/format.h>
#include <fmt/ranges.h>

#include "reports/repro/source.hpp"
#include "reports/templates.hpp"

namespace warpsift {
namespace {

using namespace repro;
using fmt::arg;
using fmt::format;

constexpr Language cpp = Language::cpp;

std::string element_type(DType dtype, bool bits) {
  if (bits || dtype == DType::uint8) return format("uint{}_t", 8 * size_of(dtype));
  return is_integer(dtype) ? format("{}_t", name_of(dtype)) : dtype == DType::float32 ? "float" : "double";
}

class CppWriter {
 public:
  explicit CppWriter(const Repro& repro) : repro_(repro), stem_("repro_" + repro.finding.id) {}

  ReproFiles program(const std::string& plugin) {
    std::string body;
    for (std::size_t call = 0; call < repro_.calls.size(); ++call)
      body += (call > 0 ? "\n" : "") + call_text(call);
    body += assertion();

    std::string runs = repro_.runs > 1 ? filled("cpp/run_often.cpp.in", arg("runs", repro_.runs))
                                       : filled("cpp/run_once.cpp.in");
    if (checks_guards(repro_)) runs += filled("cpp/run_unguarded.cpp.in");
    files_.program = stem_ + ".cpp";
    files_.contents[files_.program] =
        filled("cpp/program.cpp.in", arg("story", commented(story(repro_), cpp)), arg("stem", stem_),
               arg("support", template_files().at("cpp/support.cuh")), arg("helpers", helpers_for(body, cpp)),
               arg("calls", body), arg("plugin", quoted(plugin, cpp)),
               arg("entry", quoted(repro_.finding.entry, cpp)), arg("runs", runs),
               arg("rule", quoted(repro_.finding.failure.rule, cpp)));
    return files_;
  }

 private:
  std::string values_text(const RecordedArgument& argument, const std::string& name) {
    const Contents contents = contents_of(argument, true);
    const std::string type = element_type(argument.layout.dtype, contents.bits);
    if (contents.form == Contents::Form::list)
      return format(".holding<{}>({{{}}})", type, listed(contents.items, argument.layout.shape, "  "));
    if (contents.form == Contents::Form::file) {
      const std::string file = format("{}_{}.bin", stem_, name);
      files_.contents[file] = argument.elements;
      return format(".holding(from_file({}, {}))", quoted(file, cpp), argument.elements.size());
    }
    std::vector<std::string> pairs;
    for (std::size_t i = 0; i < contents.items.size(); ++i)
      pairs.push_back(format("{{{}, {}}}", contents.places[i], contents.items[i]));
    return format(".holding(sparse<{}>({}, {}, {{{}}}))", type, contents.count, contents.usual,
                  listed(pairs, {}, "  "));
  }

  std::string declaration(const RecordedArgument& argument, const std::string& name) {
    const Layout& layout = argument.layout;
    const bool dense = layout == Layout::dense(layout.dtype, layout.shape);
    return format(
        "  const Tensor {} = Tensor({}, {}, {}, {}, {{{}}}{}){};\n", name, quoted(argument.name, cpp),
        name_of(argument.role), argument.on_host ? "on_host" : "on_device", name_of(layout.dtype),
        fmt::join(layout.shape, ", "),
        dense ? ""
              : format(", /*strides*/ {{{}}}, /*offset*/ {}", fmt::join(layout.strides, ", "), layout.offset),
        argument.role == Role::output ? "" : values_text(argument, name));
  }

  std::string call_text(std::size_t number) {
    const RecordedCall& call = repro_.calls[number];
    std::string text;
    std::vector<std::string> names;
    for (const RecordedArgument& argument : call.arguments) {
      const std::string& name = names.emplace_back(variable(repro_, number, argument.name));
      const DType dtype = argument.layout.dtype;
      text += argument.is_scalar()
                  ? format("  const Tensor {} = scalar<{}>({}, {}, {});\n", name, element_type(dtype, false),
                           quoted(argument.name, cpp), name_of(dtype), scalar_text(argument))
                  : declaration(argument, name);
    }
    std::string tensors = format("{{{}}}", fmt::join(names, ", "));
    if (call.verb == "run" && repro_.workspace != Workspace::none)
      tensors =
          format("with_workspace({}, {})", repro_.workspace == Workspace::zeroed ? "0" : "0x7E", tensors);
    if (call.mode != CallMode::launch) return text + format("  {}({});\n", name_of(call.mode), tensors);
    return text + format("  call({}, {});\n", quoted(call.verb, cpp), tensors);
  }

  std::string condition_text(const Condition& condition) const {
    const Assertion assertion = assertion_of(repro_, condition);
    std::string leading;
    for (std::size_t i = 0; i + 1 < assertion.index.size(); ++i)
      leading += format("{}, ", assertion.index[i]);
    const auto match_at = [&](const std::string& last) {
      return match_text(
          assertion,
          format("{}.{}({{{}{}}})", assertion.tensor, condition.bits ? "bits" : "at", leading, last), cpp);
    };
    const int64_t first = assertion.index.back();
    if (condition.length == 1 && condition.fewest == 1) return match_at(fmt::to_string(first));
    return count_text(condition,
                      format("count({}, {}, [&](int64_t i) {{ return {}; }})", first,
                             first + condition.length, match_at("i")),
                      cpp);
  }

  std::string assertion() const {
    if (checks_guards(repro_)) {
      std::string text = "\n";
      for (const RecordedArgument& argument : repro_.calls.back().arguments)
        text += format("  EXPECT(guards_intact({}));\n",
                       variable(repro_, repro_.calls.size() - 1, argument.name));
      return text;
    }
    if (!repro_.equal.empty()) {
      const auto bits = [&](const Condition& element) {
        const Assertion at = assertion_of(repro_, element);
        return format("{}.bits({{{}}})", at.tensor, fmt::join(at.index, ", "));
      };
      return format("\n  EXPECT({} == {});\n", bits(repro_.equal[0]), bits(repro_.equal[1]));
    }
    const std::optional<Claim>& claim = detail_of(repro_.finding.failure).claim;
    if (!claim) return "";
    std::vector<std::string> given;
    for (const Condition& condition : claim->given) given.push_back(condition_text(condition));
    std::string text = "\n";
    if (!given.empty()) {
      text +=
          filled("cpp/same_choices.cpp.in", arg("choices", fmt::to_string(fmt::join(given, " &&\n      "))));
    }
    return text + format("  EXPECT({});\n", condition_text(claim->holds));
  }

  const Repro& repro_;
  std::string stem_;
  ReproFiles files_;
};

}  // namespace

ReproFiles cpp_repro(const Repro& repro, const std::string& plugin) {
  return CppWriter(repro).program(plugin);
}

}  // namespace warpsift
