#include "harness/cli/parser.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "harness/cli/settings_file.hpp"
#include "harness/cli/subcommand.hpp"
#include "model/errors.hpp"
#include "model/names.hpp"
#include "model/suggest.hpp"

namespace warpsift {
namespace {

constexpr const char* usual_settings_file = "warpsift.toml";

/// Throws unless the setting's table is a subcommand, and its key a flag of that or, without a table, of any.
void require_known(CLI::App& app, const FileSetting& setting) {
  std::vector<std::string_view> tables;
  std::vector<std::string_view> keys;
  for (CLI::App* command : app.get_subcommands(nullptr)) {
    tables.push_back(command->get_name());
    if (!setting.table.empty() && setting.table != command->get_name()) continue;
    for (const CLI::Option* option : command->get_options()) {
      for (const std::string& name : option->get_lnames()) {
        if (option->get_configurable() && !contains(keys, name)) keys.push_back(name);
      }
    }
  }
  if (!setting.table.empty() && !contains(tables, setting.table))
    throw InputError(fmt::format("{}: unknown table; {}", setting.place, suggestion(setting.table, tables)));
  if (!contains(keys, setting.key))
    throw InputError(fmt::format("{}: unknown key; {}", setting.place, suggestion(setting.key, keys)));
}

void read_settings(CLI::App& app, Subcommand& chosen) {
  Settings& settings = chosen.settings();
  if (chosen.given("--no-config")) return;
  if (!settings.file && std::filesystem::exists(usual_settings_file)) settings.file = usual_settings_file;
  if (!settings.file) return;
  settings.overrides_from_file = settings.overrides.empty();
  for (const FileSetting& setting : read_settings_file(*settings.file)) {
    require_known(app, setting);
    if (setting.table.empty() || setting.table == settings.command) chosen.take(setting);
  }
}

}  // namespace

bool Subcommand::given(const char* flag) const { return app_.count(flag) > 0; }

bool Subcommand::typed(const char* flag) const { return given(flag) && !contains(from_file_, flag); }

void Subcommand::take(const FileSetting& setting) {
  const std::string flag = "--" + setting.key;
  CLI::Option* const option = app_.get_option_no_throw(flag);
  if (option == nullptr || option->count() > 0 || contains(from_file_, flag)) return;
  const auto refuse = [&](std::string_view cause) {
    throw InputError(fmt::format("{}: {}", setting.place, cause));
  };
  const bool toggle = option->get_items_expected_max() == 0;
  if (toggle != (setting.kind == FileSetting::Kind::toggle))
    refuse(toggle ? "must be true or false" : "takes a value, not true or false");
  if (setting.kind == FileSetting::Kind::list && option->get_items_expected_max() == 1)
    refuse("takes one value, not a list");
  from_file_.push_back(flag);
  if (setting.values.empty()) return;
  try {
    option->add_result(setting.values)->run_callback();
  } catch (const CLI::ParseError& error) {
    const std::string_view cause = error.what();
    refuse(cause.starts_with(flag + ": ") ? cause.substr(flag.size() + 2) : cause);
  }
}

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
  for (auto& [name, command] : subcommands) {
    command.text("--config", "FILE", settings.file, "Read settings from this file (default warpsift.toml)");
    command.toggle("--no-config", command.variable<bool>(), "Read no settings file");
    for (const char* flag : {"--config", "--no-config"})
      app.get_subcommand(name)->get_option(flag)->configurable(false);
  }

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
  read_settings(app, subcommands.at(settings.command));
  if (settings.max_elements && *settings.max_elements < settings.min_elements)
    throw InputError("--max-elements is less than --min-elements");
  return subcommands.at(settings.command).run();
}

}  // namespace warpsift
