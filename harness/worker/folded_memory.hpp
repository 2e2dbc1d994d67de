#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "harness/run/pieces.hpp"

namespace warpsift {

/// Many gigabytes of GPU addresses that all map one small allocation, over and over.
///
/// Far tensors are placed here, so that they fit any GPU beside any number of workers. The allocation has an
/// odd number of pages, so an offset that is wrong by a multiple of 2^31 does not land on the right bytes.
class FoldedMemory {
 public:
  FoldedMemory();
  ~FoldedMemory();

  /// Maps a range of `bytes` bytes in which no two pieces share memory. The device must be idle. A call with
  /// the same arguments as the previous one keeps the addresses. If the driver refuses, the case ends as not
  /// runnable.
  void fit(std::size_t bytes, std::span<const Piece> pieces);

  /// Unmaps the addresses if a limit on address space leaves too few others for ordinary cases. The target's
  /// work on them must have ended.
  void release_if_scarce();

  std::byte* data() const;
  /// The size of the allocation: setting this many bytes sets them all.
  std::size_t period() const;

 private:
  struct Driver;
  class Mapping;

  std::unique_ptr<Driver> driver_;
  std::unique_ptr<Mapping> mapping_;
  bool scarce_ = false;
};

}  // namespace warpsift
