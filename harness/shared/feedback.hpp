#pragma once

#include "model/names.hpp"

namespace warpsift {

/// A source of guidance for `fuzz`.
BOOST_DEFINE_ENUM_CLASS(Feedback, oracle, edges, branches, comparisons);

}  // namespace warpsift
