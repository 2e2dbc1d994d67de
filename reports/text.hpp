// Small pieces of text that every report uses.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace warpsift {

/// Such as "1,000,000".
std::string with_commas(int64_t number);

/// Such as "1 case" or "2,000 cases".
std::string counted(int64_t number, std::string_view noun);

/// Ascending numbers, such as "1-3, 7".
std::string runs_text(const std::vector<int64_t>& numbers);

/// Text from a target or a file, with every control character but the line break spelled out for a terminal.
std::string printable(std::string_view text);

/// A command that a POSIX shell splits into exactly these words.
std::string shell_command(const std::vector<std::string>& words);

/// Indented, aligned columns. Those from `first_numeric` on are set to the right.
std::string table(const std::vector<std::vector<std::string>>& rows, std::size_t first_numeric = SIZE_MAX);

}  // namespace warpsift
