#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <utility>

namespace warpsift {

/// Removes `count` items of a list from `first` on. An empty list, which stands for a pattern, stays as it
/// is.
template <class List>
void erase_run(List& items, int64_t first, int64_t count) {
  if (!items.empty()) items.erase(items.begin() + first, items.begin() + first + count);
}

/// The search for a smaller value that still fails. An op's shrinker is a list of passes over it, cheap ones
/// first.
///
/// A candidate that is invalid, outside the contract or already tried is turned down without a run, so a pass
/// need not check. Passes are repeated until none makes progress; every edit should make the value plainer.
template <class T>
class Shrinking {
 public:
  Shrinking(T start, std::function<bool(const T&)> still_fails)
      : best_(std::move(start)), still_fails_(std::move(still_fails)) {}

  /// The smallest failing value so far. A successful attempt replaces it, so keep no reference into it.
  const T& best() const { return best_; }

  /// Tries `edit` on a copy of the best value, and keeps the copy if it still fails.
  bool attempt(const std::function<void(T&)>& edit) {
    T candidate = best_;
    edit(candidate);
    if (!still_fails_(candidate)) return false;
    best_ = std::move(candidate);
    return true;
  }

  /// Lowers a number, now `current`, towards `floor`. Returns where it ended.
  int64_t lower(int64_t current, int64_t floor, const std::function<void(T&, int64_t)>& set) {
    const auto lowered_to = [&](int64_t value) {
      if (value < floor || value >= current || !attempt([&](T& candidate) { set(candidate, value); }))
        return false;
      current = value;
      return true;
    };
    for (int64_t value = floor; value < floor + 4; ++value) {
      if (lowered_to(value)) return current;
    }
    // Powers of two and their successors pass limits and tile edges that plain bisection steps over.
    for (int64_t value = 4; value < current; value *= 2) {
      if (lowered_to(value) || lowered_to(value + 1)) break;
    }
    for (int64_t step = (current - floor) / 2; step > 0;) {
      if (!lowered_to(current - step)) step /= 2;
    }
    return current;
  }

  /// Removes as many as it can of `count` items, long runs first. `erase(value, first, n)` removes one run.
  void drop(int64_t count, const std::function<void(T&, int64_t, int64_t)>& erase) {
    for (int64_t run = count; run > 0; run = run == 1 ? 0 : (run + 1) / 2) {
      for (int64_t end = count; end > 0; end -= run) {
        const int64_t first = std::max<int64_t>(0, end - run);
        if (attempt([&](T& candidate) { erase(candidate, first, end - first); })) count -= end - first;
      }
    }
  }

 private:
  T best_;
  std::function<bool(const T&)> still_fails_;
};

}  // namespace warpsift
