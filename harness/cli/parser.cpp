#include "harness/cli/parser.hpp"

#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "harness/cli/subcommand.hpp"
#include "model/errors.hpp"

namespace warpsift {

bool Subcommand::given(const char* flag) const { return app_.count(flag) > 0; }

void Subcommand::argument(const char* name, std::string& value, const char* help) {
  app_.add_option(name, value, help)->required();
}

void Subcommand::argument(const char* name, std::vector<std::string>& values, const char* help) {
  app_.add_option(name, values, help)->required();
}

void Subcommand::toggle(const char* flag, bool& value, const char* help) { app_.add_flag(flag, value, help); }

void Subcommand::repeatable(const char* flag, const char* type, std::vector<std::string>& values,
                            const char* help) {
  app_.add_option(flag, values, help)->allow_extra_args(false)->type_name(type);
}

void Subcommand::choice(const char* flag, std::string& value, const std::vector<std::string>& choices,
                        const char* help) {
  app_.add_option(flag, value, help)->check(CLI::IsMember(choices));
}

void Subcommand::seed(const char* flag, uint64_t& value, const char* help) {
  app_.add_option(flag, value, help)->check(CLI::NonNegativeNumber.description(""));
}

void Subcommand::parsed(const char* flag, const char* type, std::function<void(const std::string&)> take,
                        const char* help) {
  const auto checked = [flag, take = std::move(take)](const std::string& given) {
    try {
      take(given);
    } catch (const InputError& error) {
      throw CLI::ValidationError(flag, error.what());
    }
  };
  app_.add_option_function<std::string>(flag, checked, help)->type_name(type);
}

void Subcommand::add_number(const char* flag, const std::function<void(const int64_t&)>& take, int64_t low,
                            int64_t high, const char* help) {
  app_.add_option_function<int64_t>(flag, take, help)->check(CLI::Range(low, high).description(""));
}

void Subcommand::add_duration(const char* flag, const std::function<void(const double&)>& take,
                              const char* help) {
  const std::map<std::string, double> units{{"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}};
  app_.add_option_function<double>(flag, take, help)
      ->transform(CLI::AsNumberWithUnit(units).description(""))
      ->check(CLI::Range(1e-3, 1e8).description(""))
      ->type_name("TIME");
}

int run_command_line(int argc, char** argv) {
  CLI::App app{"Finds inputs on which an LLM-inference kernel gives a wrong answer.", "warpsift"};
  app.set_version_flag("--version", "warpsift " WARPSIFT_VERSION);
  app.require_subcommand(0, 1);
  app.footer(
      "Examples:\n  warpsift check --target mine.py:mask\n  warpsift fuzz --target flashinfer --time 8h\n\n"
      "Exit 0: clean. 1: findings. 2: bad usage or input. 3: could not run.");

  Settings settings{.program = argv[0]};
  std::map<std::string, Subcommand> subcommands;
  const auto add = [&](const char* name, const char* summary, const char* examples) -> Subcommand& {
    CLI::App& added = *app.add_subcommand(name, summary);
    added.footer(fmt::format("Examples:\n{}", examples));
    return subcommands.try_emplace(name, added, settings).first->second;
  };
  for (const auto declare : {declare_gating, declare_fuzzing, declare_reproducing, declare_attaching})
    declare(add);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? exit_clean : exit_bad_input;
  }
  if (app.get_subcommands().empty()) {
    fmt::print(stderr, "{}", app.help());
    return exit_bad_input;
  }
  settings.command = app.get_subcommands()[0]->get_name();
  if (settings.max_elements && *settings.max_elements < settings.min_elements)
    throw InputError("--max-elements is less than --min-elements");
  return subcommands.at(settings.command).run();
}

}  // namespace warpsift
