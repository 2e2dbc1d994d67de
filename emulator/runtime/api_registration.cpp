// The calls that nvcc's start-up code makes while a plugin is loaded and unloaded.
#include "emulator/runtime/runtime.hpp"

using namespace warpsift::emulator;

namespace {

Unit& unit_of(void** handle) { return *reinterpret_cast<Unit*>(handle); }

}  // namespace

extern "C" {

void** __cudaRegisterFatBinary(void* wrapper) {
  void** handle = nullptr;
  api([&](Runtime& runtime) { handle = reinterpret_cast<void**>(&runtime.registry.add_unit(wrapper)); });
  return handle;
}

void __cudaRegisterFatBinaryEnd(void** /*handle*/) {}

char __cudaInitModule(void** /*handle*/) { return 1; }

void __cudaUnregisterFatBinary(void** handle) {
  api([&](Runtime& runtime) { runtime.registry.remove_unit(unit_of(handle)); });
}

void __cudaRegisterFunction(void** handle, const char* host_function, char* /*device_function*/,
                            const char* name, int /*thread_limit*/, uint3* /*thread*/, uint3* /*block*/,
                            dim3* /*block_size*/, dim3* /*grid_size*/, int* /*warp_size*/) {
  api([&](Runtime& runtime) { runtime.registry.add_entity(unit_of(handle), host_function, name); });
}

void __cudaRegisterVar(void** handle, char* host_variable, char* /*device_address*/, const char* name,
                       int /*external*/, size_t /*bytes*/, int /*constant*/, int /*global*/) {
  api([&](Runtime& runtime) { runtime.registry.add_entity(unit_of(handle), host_variable, name); });
}

void __cudaRegisterManagedVar(void** handle, void** host_pointer, char* /*device_address*/, const char* name,
                              int /*external*/, size_t /*bytes*/, int /*constant*/, int /*global*/) {
  api([&](Runtime& runtime) {
    runtime.registry.add_entity(unit_of(handle), host_pointer, name);
    *host_pointer = reinterpret_cast<void*>(runtime.registry.variable(host_pointer).begin);
  });
}

}  // extern "C"
