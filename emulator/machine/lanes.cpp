#include "emulator/machine/lanes.hpp"

namespace warpsift::emulator {
namespace {

template <class T>
void blend(T* __restrict to, const T* __restrict from, T lanes) {
  for (int lane = 0; lane < warp_size; ++lane) {
    const T chosen = (lanes & lane_bits<T>[lane]) != 0 ? ~T{0} : 0;
    to[lane] = (from[lane] & chosen) | (to[lane] & ~chosen);
  }
}

}  // namespace

void blend_32(void* to, const void* from, Mask lanes) {
  blend<uint32_t>(static_cast<uint32_t*>(to), static_cast<const uint32_t*>(from), lanes);
}

void blend_64(void* to, const void* from, Mask lanes) {
  blend<uint64_t>(static_cast<uint64_t*>(to), static_cast<const uint64_t*>(from), lanes);
}

}  // namespace warpsift::emulator
