#include "harness/supervisor/search/edge_search.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <tuple>

namespace warpsift {
namespace {

enum Round { plain, other_dtypes, other_size_large, other_styles, rounds };

constexpr int64_t probe_budget = 16;
constexpr uint8_t styles_searched = 3;
constexpr uint8_t styles_for_ceilings = 32;
constexpr std::ptrdiff_t most_edges = 64;
/// A bisection that has taken this long no longer holds up the next round.
constexpr Seconds round_wait{0.05};
/// A value whose probe takes no longer than this is cheap enough to hold fixed while another size is
/// bisected.
constexpr Seconds quick_probe{0.0005};

int64_t most_probed_elements(const Plan& plan, const Entry& entry) {
  return std::min(most_fuzz_elements(plan, entry), std::max<int64_t>(plan.max_elements, 1 << 20));
}

/// The largest value that the generator would give each size. The generator was not written for larger ones.
std::map<std::string, int64_t> ceilings_of(const Plan& plan, const Entry& entry) {
  std::map<std::string, int64_t> ceilings;
  const int64_t budget = most_probed_elements(plan, entry);
  for (uint8_t style = 0; style < styles_for_ceilings; ++style) {
    // Large budgets go to the shapes of real models, so a smaller budget may take a single size further.
    const int64_t share = std::max<int64_t>(1, style % 2 == 0 ? budget : std::min<int64_t>(budget, 1 << 17));
    const std::optional<ConstrainedCase> drawn =
        draw_constrained(plan, entry, {.budget = share, .style = style});
    if (!drawn) continue;
    for (const auto& [name, most] : drawn->most) ceilings[name] = std::max(ceilings[name], most);
  }
  return ceilings;
}

}  // namespace

SizeConstraints EdgeSearch::Line::at(int64_t value) const {
  SizeConstraints pinned = constraints;
  pinned.pins[0].value = value * step;
  return pinned;
}

EdgeSearch::EdgeSearch(const Plan& plan, Seconds longest_probe)
    : plan_(plan), longest_probe_(longest_probe), progress_(plan.entries.size()) {}

void EdgeSearch::begin_round(std::size_t entry) {
  const Entry& point = plan_.entries[entry];
  const std::vector<DType>& dtypes = point.contract.dtypes;
  SizeConstraints base{.budget = std::min(probe_budget, plan_.max_elements), .style = 0};
  if (!dtypes.empty()) base.dtype = 0;

  switch (++progress_[entry].round) {
    case plain:
      progress_[entry].ceilings = ceilings_of(plan_, point);
      return add_lines(entry, base);
    case other_dtypes:
      for (std::size_t dtype = 1; dtype < dtypes.size(); ++dtype) {
        const auto as_wide = [&](DType other) { return size_of(other) == size_of(dtypes[dtype]); };
        base.dtype = dtype;
        if (std::none_of(dtypes.begin(), dtypes.begin() + dtype, as_wide)) add_lines(entry, base);
      }
      return;
    case other_size_large:
      for (const PinnedSize& anchor : anchors(entry)) {
        base.pins = {anchor};
        add_lines(entry, base);
      }
      return;
    case other_styles:
      for (base.style = 1; *base.style <= styles_searched; ++*base.style) add_lines(entry, base);
      return;
    default:
      return;
  }
}

void EdgeSearch::add_lines(std::size_t entry, const SizeConstraints& base) {
  const Entry& point = plan_.entries[entry];
  Progress& progress = progress_[entry];
  for (std::size_t size = 0; size < point.op->spec.sizes.size(); ++size) {
    const std::string name(point.op->spec.sizes[size]);
    const Limit& limit = point.contract.limit(name);
    // The generator already tries every listed value, and each value of a recompiling size costs a
    // compilation.
    if (!limit.values.empty() || contains(point.contract.recompiles_on, name) ||
        std::ranges::count(base.pins, size, &PinnedSize::size) > 0) {
      continue;
    }
    const int64_t step = limit.multiple_of;
    const int64_t most = most_probed_elements(plan_, point);
    const int64_t ceiling = progress.ceilings.contains(name) ? progress.ceilings[name] : most;
    const int64_t first = (std::max<int64_t>(1, limit.min) + step - 1) / step;
    int64_t last = std::min({ceiling, limit.max, most}) / step;
    // The end is aligned, since its launches would otherwise differ from those of the power of two below it
    // by alignment alone.
    if (last > 256) last -= last % 16;
    if (last <= first) continue;

    SizeConstraints constraints = base;
    constraints.pins.insert(constraints.pins.begin(), {size, 0});
    lines_.push_back({entry, std::move(constraints), step, Bisection(first, last), progress.round});
  }
}

/// The values at which sizes are held while another is bisected: for each size, one past its last edge, and
/// one that is large but leaves room for the other size.
std::vector<PinnedSize> EdgeSearch::anchors(std::size_t entry) const {
  std::vector<PinnedSize> pins;
  for (const Line& line : lines_) {
    if (line.entry != entry || line.constraints.dtype.value_or(0) != 0) continue;
    const auto& edges = line.bisection.edges();
    const auto highest = static_cast<uint64_t>(line.bisection.highest());
    auto large = static_cast<int64_t>(std::bit_floor(highest) / (highest > 1024 ? 32 : 2));
    large = std::min(large, std::max<int64_t>(line.cheap, 1024));
    if (large > 1) pins.push_back(line.at(large).pins[0]);
    const auto last = std::ranges::max_element(edges, {}, &Bisection::Edge::above);
    if (last != edges.end() && last->above > large) pins.push_back(line.at(last->above).pins[0]);
  }
  return pins;
}

std::optional<EdgeSearch::Probe> EdgeSearch::next() {
  const std::scoped_lock lock(mutex_);
  while (true) {
    std::vector<bool> held(progress_.size());
    for (const Line& line : lines_)
      held[line.entry] = held[line.entry] || (!line.over && line.spent < round_wait);
    // Only one entry point begins a new round in each call, so that no call takes long.
    const std::size_t known = lines_.size();
    for (std::size_t entry = 0; entry < progress_.size() && lines_.size() == known; ++entry) {
      while (!held[entry] && lines_.size() == known && progress_[entry].round < rounds) begin_round(entry);
    }

    Line* least_served = nullptr;
    const auto rank = [&](const Line& line) {
      return line.spent * (1 + line.round) + round_wait * line.round;
    };
    for (Line& line : lines_) {
      if (!line.busy && !line.over && (least_served == nullptr || rank(line) < rank(*least_served)))
        least_served = &line;
    }
    if (least_served == nullptr) return std::nullopt;
    if (std::optional<Probe> probe = probe_of(*least_served)) return probe;
    least_served->over = true;
  }
}

std::optional<EdgeSearch::Probe> EdgeSearch::probe_of(Line& line) {
  while (true) {
    const std::optional<int64_t> value = line.bisection.wanted();
    for (const Bisection::Edge& edge : line.bisection.edges()) keep(line, edge);
    if (!value) return std::nullopt;
    const SizeConstraints constraints = line.at(*value);
    if (draw_constrained(plan_, plan_.entries[line.entry], constraints)) {
      line.busy = true;
      return Probe{line.entry, encode_constraints(constraints), &line, *value};
    }
    line.bisection.learn(*value, std::nullopt);
  }
}

void EdgeSearch::conclude(const Probe& probe, std::optional<Signature> signature, Seconds spent) {
  const std::scoped_lock lock(mutex_);
  Line& line = *probe.line;
  // The first probe of a bisection may be slow only because it waited for a compiler.
  const bool too_slow = spent > longest_probe_ && line.bisection.highest() > 0;
  if ((too_slow || !signature) && probe.value > line.bisection.highest()) line.bisection.cap(probe.value);
  line.bisection.learn(probe.value, std::move(signature));
  if (spent < quick_probe) line.cheap = std::max(line.cheap, probe.value);
  line.spent += spent;
  line.busy = false;
}

bool EdgeSearch::has_room(std::size_t entry, const std::string& size, int64_t below, int64_t above) const {
  const auto is_known = [&](const Found& found) {
    return found.entry == entry && found.edge.size == size && found.edge.above >= below &&
           found.edge.above <= above;
  };
  return std::ranges::none_of(found_, is_known) &&
         std::ranges::count(found_, entry, &Found::entry) < most_edges;
}

void EdgeSearch::add_threshold(const Seed& threshold) {
  const std::scoped_lock lock(mutex_);
  const std::vector<uint8_t> bytes = bytes_of(threshold.choices);
  std::span<const uint8_t> rest = bytes;
  SizeConstraints constraints = take_constraints(rest);
  const auto entry = static_cast<std::size_t>(threshold.entry);
  const std::string name(plan_.entries[entry].op->spec.sizes[constraints.pins[0].size]);
  const int64_t step = plan_.entries[entry].contract.limit(name).multiple_of;
  const int64_t below = constraints.pins[0].value / step * step;
  const int64_t above = constraints.pins[0].value = below + step;
  if (!can_pin(plan_.entries[entry], constraints.pins[0]) ||
      above > most_fuzz_elements(plan_, plan_.entries[entry]))
    return;
  // An unrolled loop compares a size with several neighbouring values, and one edge covers them all.
  if (!has_room(entry, name, below - 8 * step, above + 8 * step)) return;
  const std::string change = "a comparison in a kernel, or with a limit of the device, turns";
  found_.push_back({entry, std::move(constraints), {name, below, above, change}, change});
}

void EdgeSearch::keep(const Line& line, const Bisection::Edge& edge) {
  const Entry& point = plan_.entries[line.entry];
  const SizeConstraints constraints = line.at(edge.above);
  const std::string name(point.op->spec.sizes[constraints.pins[0].size]);
  if (!has_room(line.entry, name, constraints.pins[0].value, constraints.pins[0].value)) return;

  const std::string change = describe_change(edge.before, edge.after);
  Found found{
      line.entry, constraints, {name, (edge.above - 1) * line.step, edge.above * line.step, change}, change};
  if (constraints.dtype.value_or(0) != 0)
    found.edge.change += fmt::format(", in {}", name_of(point.contract.dtypes[*constraints.dtype]));
  std::map<std::string, int64_t> before =
      draw_constrained(plan_, point, line.at(edge.above - 1)).value().sizes;
  const std::map<std::string, int64_t> after = draw_constrained(plan_, point, constraints).value().sizes;
  for (const auto& [other, value] : after) {
    if (other == name) continue;
    found.edge.with[other] = value;
    if (before[other] != value) found.moved.push_back(other);
  }
  for (const PinnedSize& pin : std::span(constraints.pins).subspan(1))
    found.edge.with[std::string(point.op->spec.sizes[pin.size])] = pin.value;
  found_.push_back(std::move(found));
}

bool EdgeSearch::in_first_round(std::size_t entry) {
  const std::scoped_lock lock(mutex_);
  return progress_[entry].round < plain || std::ranges::any_of(lines_, [&](const Line& line) {
           return line.entry == entry && line.round == plain && !line.over;
         });
}

std::vector<Seed> EdgeSearch::take(std::size_t& cursor) {
  const std::scoped_lock lock(mutex_);
  std::vector<Seed> edges;
  for (; cursor < found_.size(); ++cursor)
    edges.push_back(
        {static_cast<int64_t>(found_[cursor].entry), hex_of(encode_constraints(found_[cursor].constraints))});
  return edges;
}

std::vector<PathEdge> EdgeSearch::edges_of(std::size_t entry) {
  const std::scoped_lock lock(mutex_);
  std::vector<PathEdge> edges;
  for (const Found& found : found_) {
    // One size may force another up, as top_k does the vocabulary. An edge of the second size then shows on
    // both, and is listed only for the second.
    const auto is_the_cause = [&](const Found& other) {
      return other.entry == entry && contains(found.moved, other.edge.size) &&
             other.kernels == found.kernels && !contains(other.moved, found.edge.size);
    };
    if (found.entry == entry && std::ranges::none_of(found_, is_the_cause)) edges.push_back(found.edge);
  }
  std::ranges::sort(edges, {}, [](const PathEdge& edge) { return std::tie(edge.size, edge.above); });
  return edges;
}

}  // namespace warpsift
