#include "harness/cli/settings_file.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>
#include <unistd.h>

// toml++ is compiled in, so that the program needs no further library on a GPU node.
#define TOML_ENABLE_FORMATTERS 0
#include <toml++/toml.h>

#include <algorithm>
#include <string_view>

#include "harness/supervisor/target/target_command.hpp"
#include "model/errors.hpp"
#include "model/files.hpp"
#include "model/names.hpp"

namespace warpsift {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 4> path_keys{"corpus", "out", "report", "verdicts"};

/// The most parts that a key may have, and the deepest that arrays and inline tables may nest.
constexpr int most_levels = 32;

/// The position just past the TOML string whose opening quote is at `start`.
std::size_t end_of_string(std::string_view text, std::size_t start) {
  const char quote = text[start];
  const std::string triple(3, quote);
  const std::size_t quotes = text.substr(start).starts_with(triple) ? 3 : 1;
  for (std::size_t at = start + quotes; at < text.size(); ++at) {
    if (text[at] == '\\' && quote == '"') {
      ++at;
    } else if (quotes == 1 && (text[at] == quote || text[at] == '\n')) {
      return at + 1;
    } else if (quotes == 3 && text.substr(at).starts_with(triple)) {
      // A multi-line string may end with one or two quotes of its own, just before the closing three.
      return std::min({text.find_first_not_of(quote, at), at + 5, text.size()});
    }
  }
  return text.size();
}

/// Throws InputError if a key has too many parts or a value nests too deeply. toml++ recurses once for each
/// level and has no limit for keys, so this must run before it parses the text.
void require_shallow(std::string_view text, const std::string& file) {
  int parts = 1;
  int depth = 0;
  for (std::size_t at = 0; at < text.size();) {
    const char letter = text[at];
    if (letter == '.') ++parts;
    if (contains(std::string_view("\n=,"), letter)) parts = 1;
    if (letter == '[' || letter == '{') ++depth;
    if (letter == ']' || letter == '}') --depth;
    if (parts > most_levels || depth > most_levels) {
      const auto line = 1 + std::ranges::count(text.substr(0, at), '\n');
      throw InputError(
          parts > most_levels
              ? fmt::format("{}:{}: a key has more than {} dotted parts", file, line, most_levels)
              : fmt::format("{}:{}: arrays and inline tables nest more than {} deep", file, line,
                            most_levels));
    }
    if (letter == '"' || letter == '\'') {
      at = end_of_string(text, at);
    } else {
      at = letter == '#' ? text.find('\n', at) : at + 1;
    }
  }
}

std::string word_of(const toml::node& node, const std::string& place) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* number = node.as_integer()) return std::to_string(number->get());
  if (const auto* number = node.as_floating_point()) return fmt::to_string(number->get());
  if (const auto* toggle = node.as_boolean()) return toggle->get() ? "true" : "false";
  throw InputError(place + ": must be text, a number, true or false");
}

std::vector<std::string> words_of(const toml::node& node, const std::string& place) {
  if (!node.is_array()) return {word_of(node, place)};
  std::vector<std::string> words;
  for (const toml::node& item : *node.as_array()) words.push_back(word_of(item, place));
  return words;
}

void add_assignments(FileSetting& setting, const std::string& prefix, const toml::table& table) {
  for (const auto& [key, node] : table) {
    const std::string name = prefix + std::string(key.str());
    if (node.is_table()) {
      add_assignments(setting, name + ".", *node.as_table());
    } else {
      setting.values.push_back(fmt::format("{}={}", name, fmt::join(words_of(node, setting.place), ",")));
    }
  }
}

void add_table(std::vector<FileSetting>& settings, const std::string& file, const std::string& name,
               const toml::table& table) {
  for (const auto& [key, node] : table) {
    FileSetting setting{name, std::string(key.str())};
    setting.place = fmt::format("{}:{}: {}{}{}", file, key.source().begin.line, name, name.empty() ? "" : ".",
                                setting.key);
    if (node.is_table() && setting.key == "contract") {
      setting.kind = FileSetting::Kind::list;
      add_assignments(setting, "", *node.as_table());
    } else if (node.is_table() && name.empty()) {
      add_table(settings, file, setting.key, *node.as_table());
      continue;
    } else {
      if (node.is_array()) setting.kind = FileSetting::Kind::list;
      if (node.is_boolean()) setting.kind = FileSetting::Kind::toggle;
      setting.values = words_of(node, setting.place);
    }
    settings.push_back(std::move(setting));
  }
}

/// Whether a folder is the user's own and not writable by everyone. A settings file names code to run, and
/// outside a repository one in a folder such as /tmp may be anyone's.
bool is_private(const fs::path& folder) {
  struct stat status {};
  return stat(folder.c_str(), &status) == 0 && status.st_uid == geteuid() && (status.st_mode & S_IWOTH) == 0;
}

}  // namespace

std::optional<fs::path> find_project() {
  const fs::path root = repository_root(fs::current_path());
  fs::path relative;
  for (fs::path folder = fs::current_path();; folder = folder.parent_path(), relative /= "..") {
    if (root.empty() && !relative.empty() && !is_private(folder)) return std::nullopt;
    if (exists(folder / usual_settings_file)) return relative;
    if (folder == root || !folder.has_relative_path()) return std::nullopt;
  }
}

void rebase_paths(FileSetting& setting, const fs::path& project) {
  if (project.empty()) return;
  const auto rebased = [&](const fs::path& path) {
    return path.native().starts_with("~/") ? path : project / path;
  };
  for (std::string& value : setting.values) {
    if (setting.key == "target" || setting.key == "baseline") {
      value = with_changed_path(value, rebased);
    } else if (contains(path_keys, setting.key) || (setting.key == "python" && contains(value, '/'))) {
      value = rebased(value);
    }
  }
}

std::vector<FileSetting> read_settings_file(const std::filesystem::path& file) {
  const std::string text = read_file(file);
  require_shallow(text, file);
  std::vector<FileSetting> settings;
  try {
    add_table(settings, file, "", toml::parse(text));
  } catch (const toml::parse_error& error) {
    throw InputError(fmt::format("{}:{}: {}", file.string(), error.source().begin.line, error.description()));
  }
  std::ranges::stable_partition(settings, [](const FileSetting& setting) { return !setting.table.empty(); });
  return settings;
}

}  // namespace warpsift
