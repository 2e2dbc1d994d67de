#pragma once

#include <cstddef>

namespace warpsift {

/// A large reserve of host memory that costs nothing until it is touched, so pointers into it never move.
class Arena {
 public:
  static constexpr std::size_t capacity = std::size_t{16} << 30;

  Arena();
  ~Arena();
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;

  std::byte* data() const { return data_; }

 private:
  std::byte* data_;
};

}  // namespace warpsift
