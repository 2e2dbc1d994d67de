// The files in reports/templates/, which the build embeds in the program.
#pragma once

#include <fmt/format.h>

#include <map>
#include <string>
#include <string_view>

namespace warpsift {

/// The text of each file, by its path within that folder.
const std::map<std::string_view, std::string_view>& template_files();

/// Fills a template whose name ends in ".in". It is a format string for fmt, and `arguments` are `fmt::arg`s.
/// They are inserted as they are, so the caller must quote or comment out any text of a user's.
template <class... Arguments>
std::string filled(std::string_view file, const Arguments&... arguments) {
  return fmt::format(fmt::runtime(template_files().at(file)), arguments...);
}

}  // namespace warpsift
