#pragma once

#include <cstddef>

#include "model/address_space.hpp"

namespace warpsift {

/// Host memory that grows in place, so pointers into it stay valid. Pages cost nothing until they are
/// touched.
class Arena {
 public:
  static constexpr std::size_t capacity = std::size_t{16} << 30;

  std::byte* data() const { return addresses_.data(); }
  /// The number of bytes that may be used.
  std::size_t size() const { return size_; }

  /// Grows to at least `bytes`, which is at most `capacity`. Ends the case as not runnable if it cannot.
  void reserve(std::size_t bytes) {
    if (bytes > size_) grow(bytes);
  }

 private:
  void grow(std::size_t bytes);

  AddressRange addresses_{capacity};
  std::size_t size_ = 0;
};

}  // namespace warpsift
