#include "reports/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>

namespace warpsift {

std::string with_commas(int64_t number) { return fmt::format("{}", fmt::group_digits(number)); }

std::string counted(int64_t number, std::string_view noun) {
  return fmt::format("{} {}{}", with_commas(number), noun, number == 1 ? "" : "s");
}

std::string runs_text(const std::vector<int64_t>& numbers) {
  std::string text;
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] - 1 == numbers[last]) ++last;
    text += fmt::format("{}{}", first > 0 ? ", " : "", numbers[first]);
    if (last > first) text += fmt::format("-{}", numbers[last]);
  }
  return text;
}

std::string printable(std::string_view text) {
  std::string safe;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    const bool control = (code < 0x20 && letter != '\n' && letter != '\t') || code == 0x7F;
    safe += control ? fmt::format("\\x{:02x}", code) : std::string(1, letter);
  }
  return safe;
}

std::string shell_command(const std::vector<std::string>& words) {
  const auto plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("_-./:=@,+").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  std::vector<std::string> quoted;
  for (const std::string& word : words) {
    const bool bare = !word.empty() && std::ranges::all_of(word, plain);
    quoted.push_back(bare ? word : "'" + boost::replace_all_copy(word, "'", "'\\''") + "'");
  }
  return fmt::to_string(fmt::join(quoted, " "));
}

std::string table(const std::vector<std::vector<std::string>>& rows, std::size_t first_numeric) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      line += i >= first_numeric ? fmt::format("  {:>{}}", row[i], widths[i])
                                 : fmt::format("  {:<{}}", row[i], widths[i]);
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

}  // namespace warpsift
