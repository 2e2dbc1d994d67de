#pragma once

#include <array>

namespace warpsift {

/// A source of guidance for `fuzz`.
enum class Feedback { oracle, edges, branches, comparisons };
constexpr auto names(Feedback) { return std::array{"oracle", "edges", "branches", "comparisons"}; }

}  // namespace warpsift
