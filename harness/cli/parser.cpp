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

/// Throws InputError unless the setting's table names a subcommand and its key names a flag of that
/// subcommand. A key outside any table may name a flag of any subcommand.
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

/// Holds the subcommands, and fills in their flags from a command line and a settings file.
class Parser {
 public:
  Parser(int argc, char** argv) : argc_(argc), argv_(argv), invocation_{.program = argv[0]} {
    app_.set_version_flag("--version", "warpsift " WARPSIFT_VERSION);
    app_.require_subcommand(0, 1);
    app_.footer(
        "Examples:\n  warpsift check --target mine.py:mask\n  warpsift fuzz --target flashinfer --time 8h\n\n"
        "Exit 0: clean. 1: findings or lost coverage. 2: bad usage or input. 3: incomplete, or could not "
        "run.");
    const auto add = [&](const char* name, const char* summary, const char* examples) -> Subcommand& {
      CLI::App& added = *app_.add_subcommand(name, summary);
      added.footer(fmt::format("Examples:\n{}", examples));
      return subcommands_.try_emplace(name, added, invocation_, std::bind_front(&Parser::options_under, this))
          .first->second;
    };
    for (const auto declare : {declare_gating, declare_fuzzing, declare_reproducing, declare_attaching})
      declare(add);
    for (auto& [name, command] : subcommands_) {
      command.text("--config", "FILE", invocation_.settings_file,
                   "Read default values for the flags from this file (default: the nearest warpsift.toml)");
      command.toggle("--no-config", command.variable<bool>(), "Ignore the settings file");
      for (const char* flag : {"--config", "--no-config"})
        app_.get_subcommand(name)->get_option(flag)->configurable(false);
    }
  }

  CLI::App& app() { return app_; }
  void parse() { app_.parse(argc_, argv_); }

  /// The subcommand that the parsed command line names, if any.
  Subcommand* chosen() {
    if (app_.get_subcommands().empty()) return nullptr;
    invocation_.command = app_.get_subcommands()[0]->get_name();
    return &subcommands_.at(invocation_.command);
  }

  /// After an error in the command line, applies the flags that are valid, so that the subcommand knows which
  /// earlier output to remove.
  void take_valid_flags() {
    for (CLI::Option* option : app_.get_subcommands()[0]->get_options()) {
      try {
        if (option->count() > 0 && !option->get_callback_run()) option->run_callback();
      } catch (const CLI::ParseError&) {
        // The user has been told of the first error.
      }
    }
  }

  /// Applies every valid key of the settings file, and returns the first error in that file.
  std::optional<std::string> read_settings() {
    const bool named = invocation_.settings_file.has_value();
    const std::optional<std::filesystem::path> project = find_project();
    invocation_.project = project.value_or("");
    if (chosen()->given("--no-config") || (!named && !project)) return std::nullopt;
    if (!named) invocation_.settings_file = *project / usual_settings_file;

    std::optional<std::string> first_error;
    const auto attempt = [&](const auto& step) {
      try {
        step();
      } catch (const InputError& error) {
        if (!first_error) first_error = error.what();
      }
    };
    std::vector<FileSetting> keys;
    attempt([&] { keys = read_settings_file(*invocation_.settings_file); });
    for (FileSetting& setting : keys) {
      attempt([&] {
        require_known(app_, setting);
        if (!named) rebase_paths(setting, invocation_.project);
        if (setting.table.empty() || setting.table == invocation_.command) chosen()->take(setting);
      });
    }
    return first_error;
  }

 private:
  std::any options_under(const std::filesystem::path& settings_file) const {
    Parser other(argc_, argv_);
    other.parse();
    other.invocation_.settings_file = settings_file;
    other.read_settings();
    return other.chosen()->any_options();
  }

  int argc_;
  char** argv_;
  CLI::App app_{"Finds inputs on which an LLM-inference kernel gives a wrong answer.", "warpsift"};
  Invocation invocation_;
  std::map<std::string, Subcommand> subcommands_;
};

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
  Parser parser(argc, argv);
  try {
    parser.parse();
  } catch (const CLI::ParseError& error) {
    if (parser.app().exit(error) == 0) return exit_clean;
    if (parser.chosen() == nullptr) return exit_bad_input;
    parser.take_valid_flags();
    parser.read_settings();
    parser.chosen()->clear();
    return exit_bad_input;
  }
  const Subcommand* const command = parser.chosen();
  if (command == nullptr) {
    fmt::print(stderr, "{}", parser.app().help());
    return exit_bad_input;
  }
  const std::optional<std::string> first_error = parser.read_settings();
  command->clear();
  if (first_error) throw InputError(*first_error);

  return command->run();
}

}  // namespace warpsift
