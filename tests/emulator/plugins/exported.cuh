#pragma once

// The tests find these with dlsym.
#define EXPORTED extern "C" __attribute__((visibility("default")))
#define KERNEL EXPORTED __global__ void

constexpr unsigned whole_warp = 0xffffffff;
