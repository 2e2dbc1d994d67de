#include "reference/sampler/common/ranking.hpp"

#include <cmath>

namespace warpsift::sampler {
namespace {

/// A stretch of the descending order, itself in no order.
struct Pool {
  Floats values;
  const double* weights = nullptr;  // Without them, each token weighs 1.
  int64_t count_ahead = 0;
  double mass_ahead = 0;
};

/// A median of three, taken from places that line up with no tile or period.
int pivot_index(Floats values) {
  const auto place = [&](std::size_t per_1024) { return static_cast<int>(values.size() * per_1024 / 1024); };
  int low = place(241);
  int high = place(875);
  const int middle = place(563);
  if (values[low] > values[high]) std::swap(low, high);
  if (values[middle] < values[low]) return low;
  return values[middle] > values[high] ? high : middle;
}

template <class Condition>
void keep_only(Pool& pool, Buffer& room, Condition wanted) {
  const float* from = pool.values.data();
  const double* from_weights = pool.weights;
  float* to = room.values.get();
  double* to_weights = room.weights.get();
  const auto holds = [&](int i) { return wanted(from[i]); };
  const auto copy = [&](int i, int j) { to[j] = from[i]; };
  const auto copy_both = [&](int i, int j) {
    to[j] = from[i];
    to_weights[j] = from_weights[i];
  };
  const int size = length(pool.values);
  pool.values = Floats(
      to, from_weights != nullptr ? pack_where(size, holds, copy_both) : pack_where(size, holds, copy));
  if (from_weights != nullptr) pool.weights = to_weights;
}

/// Quickselect: narrows the pool until a pivot's tie lies between the two masses. Equal masses give their
/// cut.
WARPSIFT_WIDE_LOOPS Cut narrow(Pool& pool, double low, double high, Buffer& room) {
  while (true) {
    const Floats values = pool.values;
    const double* weights = pool.weights;
    const int size = length(values);
    const int index = pivot_index(values);
    const float pivot = values[index];
    const auto is_above = [&](int i) { return values[i] > pivot; };
    const int above = count_where(size, is_above);
    const int tied = count_where(size, [&](int i) { return values[i] == pivot; });

    const double each = weights != nullptr ? weights[index] : 1;
    const double start = pool.mass_ahead + (weights != nullptr ? sum_where(size, weights, is_above) : above);
    const double end = start + tied * each;
    if (high <= start && above > 0) {
      keep_only(pool, room, [=](float value) { return value > pivot; });
    } else if (low > end && above + tied < size) {
      keep_only(pool, room, [=](float value) { return value < pivot; });
      pool.count_ahead += above + tied;
      pool.mass_ahead = end;
    } else {
      const double needed = low > end ? tied : low <= start ? 1 : std::ceil((low - start) / each);
      const int64_t ahead = pool.count_ahead + above;
      return {ahead + std::min<int64_t>(static_cast<int64_t>(needed), tied), pivot, ahead, tied};
    }
  }
}

Cut quickselect(Floats values, int64_t count, Buffer& room) {
  Pool pool{values};
  return narrow(pool, static_cast<double>(count), static_cast<double>(count), room);
}

/// The maxima of `groups` interleaved parts of `values`.
WARPSIFT_WIDE_LOOPS Floats group_maxima(Floats values, int groups, float* maxima) {
  std::copy_n(values.begin(), groups, maxima);
  for (int first = groups; first + groups <= length(values); first += groups) {
    for (int i = 0; i < groups; ++i)
      maxima[i] = maxima[i] < values[first + i] ? values[first + i] : maxima[i];
  }
  return {maxima, maxima + groups};
}

/// The cut after `count` values, given that it is at least `floor`.
WARPSIFT_WIDE_LOOPS Cut cut_from(Floats values, int64_t count, float floor, Buffer& room) {
  float* const larger = room.values.get();
  const int above = pack_where(
      length(values), [=](int i) { return values[i] > floor; }, [=](int i, int j) { larger[j] = values[i]; });
  if (above >= count) return quickselect(Floats(larger, above), count, room);
  return {count, floor, above, count_where(length(values), [=](int i) { return values[i] == floor; })};
}

}  // namespace

WARPSIFT_WIDE_LOOPS Floats values_from(Floats values, float floor, float* room) {
  const auto reaches = [=](int i) { return values[i] >= floor; };
  return {room, room + pack_where(length(values), reaches, [&](int i, int j) { room[j] = values[i]; })};
}

Cut cut_at_count(Floats values, int64_t count, Scratch& scratch) {
  const int64_t least_groups = length(values) >= 1 << 13 ? 256 : 16;
  const int64_t groups = std::max(least_groups, (3 * count / 2 / 16 + 1) * 16);
  if (3 * groups > length(values)) return quickselect(values, count, scratch.first);
  // If `count` groups each hold a value of at least x, the cut is at least x. That leaves few candidates.
  const Floats maxima = group_maxima(values, static_cast<int>(groups), scratch.first.values.get());
  return cut_from(values, count, quickselect(maxima, count, scratch.first).value, scratch.first);
}

std::pair<Cut, Cut> cuts_at_mass(Floats values, const double* weights, double low, double high,
                                 Scratch& scratch) {
  // The two searches take the same path for most of the way.
  Pool pool{values, weights};
  narrow(pool, low, high, scratch.first);
  Pool copy = pool;
  const Cut longer = narrow(copy, high, high, scratch.second);
  return {narrow(pool, low, low, scratch.first), longer};
}

double mass_of_first(Floats values, const double* weights, int64_t count, Scratch& scratch) {
  if (count >= length(values)) return sum_of(length(values), [&](int i) { return weights[i]; });
  const Cut cut = cut_at_count(values, count, scratch);
  const double each = weights[std::ranges::find(values, cut.value) - values.begin()];
  return sum_where(length(values), weights, [&](int i) { return values[i] > cut.value; }) +
         static_cast<double>(count - cut.above) * each;
}

}  // namespace warpsift::sampler
