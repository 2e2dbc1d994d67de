__global__ void set_to_one(int* value) { *value = 1; }

extern "C" __attribute__((visibility("default"))) const void* minimal_kernel() {
  return reinterpret_cast<const void*>(set_to_one);
}
