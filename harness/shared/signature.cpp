#include "harness/shared/signature.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <boost/core/demangle.hpp>

namespace warpsift {
namespace {

struct Amount {
  int64_t KernelUse::*member;
  int64_t grain;  ///< A change this small is only rounding, to a warp or to an alignment.
  const char* noun;
};

constexpr std::array<Amount, 4> amounts{{{&KernelUse::launches, 0, "launches"},
                                         {&KernelUse::threads, 32, "threads a block"},
                                         {&KernelUse::width, 32, "threads along x"},
                                         {&KernelUse::shared_bytes, 1024, "bytes of shared memory"}}};

constexpr std::array axis_names{"x", "y", "z"};
constexpr std::size_t most_named_kernels = 3;
constexpr std::size_t longest_name = 100;

bool leaps(const Amount& amount, const KernelUse& smaller, const KernelUse& larger) {
  const int64_t from = smaller.*amount.member;
  const int64_t to = larger.*amount.member;
  return to - from > std::max(amount.grain, to / 4) || from - to > std::max(amount.grain, from / 16);
}

bool splits(GridAxis axis, const Signature& smaller, const Signature& larger) {
  return axis.blocks_in(smaller) == 1 && axis.blocks_in(larger) > 1;
}

/// The C++ name without its return type, namespaces and parameters.
std::string plain_name(const std::string& symbol, bool with_template_arguments) {
  const std::string full = symbol.starts_with("_Z") ? boost::core::demangle(symbol.c_str()) : symbol;
  constexpr std::string_view anonymous = "(anonymous namespace)";
  std::string name;
  int depth = 0;
  for (std::size_t i = 0; i < full.size(); ++i) {
    const char letter = full[i];
    if (std::string_view(full).substr(i).starts_with(anonymous)) {
      i += anonymous.size() - 1;
    } else if (depth == 0 && letter == '(') {
      break;
    } else if (depth == 0 && (letter == ':' || letter == ' ')) {
      name.clear();
    } else {
      depth += letter == '<' ? 1 : 0;
      if (depth == 0 || with_template_arguments) name += letter;
      depth -= letter == '>' ? 1 : 0;
    }
  }
  return name.size() > longest_name ? name.substr(0, longest_name) + "..." : name;
}

/// The kernels that `others` lacks. Template arguments are shown where nothing else tells two apart.
std::string only_in(const Signature& signature, const Signature& others) {
  std::vector<std::string> names;
  for (const KernelUse& use : signature) {
    if (std::ranges::count(others, use.name, &KernelUse::name) > 0) continue;
    const bool has_namesake = std::ranges::any_of(others, [&](const KernelUse& other) {
      return plain_name(other.name, false) == plain_name(use.name, false);
    });
    if (std::string name = plain_name(use.name, has_namesake); !contains(names, name)) names.push_back(name);
  }
  if (const std::size_t count = names.size(); count > most_named_kernels + 1) {
    names.resize(most_named_kernels);
    names.push_back(fmt::format("{} more", count - most_named_kernels));
  }
  return fmt::to_string(fmt::join(names, ", "));
}

}  // namespace

void KernelUse::fields(Field& field) {
  field.required("name", name);
  field.required("launches", launches);
  field.required("threads", threads);
  field.required("width", width);
  field.required("shared_bytes", shared_bytes);
  for (std::size_t axis = 0; axis < grid.size(); ++axis) field.required(axis_names[axis], grid[axis]);
}

int64_t path_key(const Signature& signature) {
  uint64_t key = 0;
  for (const KernelUse& use : signature) {
    key = XXH3_64bits_withSeed(use.name.data(), use.name.size(), key);
    key += std::bit_width(static_cast<uint64_t>(use.threads)) * 2 + (use.shared_bytes > 0 ? 1 : 0) +
           std::min<int64_t>(use.launches, 3) * 64;
  }
  // The key is kept small enough for a JSON number to hold it exactly.
  return static_cast<int64_t>(key % (uint64_t{1} << 48));
}

bool same_kernels(const Signature& a, const Signature& b) {
  return std::ranges::equal(a, b, {}, &KernelUse::name, &KernelUse::name);
}

bool is_abrupt(const Signature& smaller, const Signature& larger) {
  if (!same_kernels(smaller, larger)) return true;
  for (std::size_t i = 0; i < smaller.size(); ++i) {
    for (const Amount& amount : amounts) {
      if (leaps(amount, smaller[i], larger[i])) return true;
    }
  }
  return std::ranges::any_of(grid_axes(smaller),
                             [&](GridAxis axis) { return splits(axis, smaller, larger); });
}

std::vector<GridAxis> grid_axes(const Signature& signature) {
  std::vector<GridAxis> axes;
  for (std::size_t kernel = 0; kernel < signature.size(); ++kernel) {
    for (std::size_t axis = 0; axis < axis_names.size(); ++axis) axes.push_back({kernel, axis});
  }
  return axes;
}

bool grows_evenly(const Signature& a, const Signature& b, const Signature& c) {
  if (!same_kernels(a, b) || !same_kernels(b, c)) return false;
  for (std::size_t i = 0; i < a.size(); ++i) {
    for (const Amount& amount : amounts) {
      if (a[i].*amount.member + c[i].*amount.member != 2 * (b[i].*amount.member)) return false;
    }
  }
  return std::ranges::all_of(grid_axes(a), [&](GridAxis axis) {
    return (!splits(axis, a, b) && !splits(axis, b, c)) ||
           axis.blocks_in(a) + axis.blocks_in(c) == 2 * axis.blocks_in(b);
  });
}

std::string describe_change(const Signature& smaller, const Signature& larger) {
  if (!same_kernels(smaller, larger)) {
    const std::string gone = only_in(smaller, larger);
    const std::string added = only_in(larger, smaller);
    if (gone.empty()) return added.empty() ? "the same kernels in another order" : "adds " + added;
    return added.empty() ? "drops " + gone : fmt::format("from {} to {}", gone, added);
  }
  for (std::size_t i = 0; i < smaller.size(); ++i) {
    for (const Amount& amount : amounts) {
      if (!leaps(amount, smaller[i], larger[i])) continue;
      return fmt::format("{} goes from {} to {} {}", plain_name(smaller[i].name, false),
                         smaller[i].*amount.member, larger[i].*amount.member, amount.noun);
    }
  }
  std::vector<GridAxis> axes = grid_axes(smaller);
  std::erase_if(axes, [&](GridAxis axis) { return axis.blocks_in(smaller) == axis.blocks_in(larger); });
  if (axes.empty()) return "";
  std::ranges::stable_partition(axes, [&](GridAxis axis) { return splits(axis, smaller, larger); });
  const GridAxis axis = axes.front();
  return fmt::format("{} {} {} blocks along {}", plain_name(smaller[axis.kernel].name, false),
                     splits(axis, smaller, larger) ? "goes from 1 to" : "reaches its most of",
                     axis.blocks_in(larger), axis_names[axis.axis]);
}

}  // namespace warpsift
