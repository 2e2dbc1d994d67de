// The runtime calls that register device code, from nvcc's start-up code in a plugin or as PTX text.
#include <algorithm>

#include "emulator/runtime/runtime.hpp"

using namespace warpsift::emulator;

namespace {

Unit& unit_of(void** handle) { return *reinterpret_cast<Unit*>(handle); }

Unit& unit_of(Runtime& runtime, cudaLibrary_t library) {
  std::list<Unit>& units = runtime.registry.units();
  const auto found = std::ranges::find_if(
      units, [&](Unit& unit) { return reinterpret_cast<cudaLibrary_t>(&unit) == library; });
  require(found != units.end(), cudaErrorInvalidResourceHandle);
  return *found;
}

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

cudaError_t cudaLibraryLoadData(cudaLibrary_t* library, const void* code, cudaJitOption* /*jit_options*/,
                                void** /*jit_values*/, unsigned /*jit_count*/, cudaLibraryOption* /*options*/,
                                void** /*values*/, unsigned /*count*/) {
  return api([&](Runtime& runtime) {
    require(library != nullptr && code != nullptr);
    Unit& unit = runtime.registry.add_unit(nullptr);
    unit.text = static_cast<const char*>(code);
    *library = reinterpret_cast<cudaLibrary_t>(&unit);
  });
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t* kernel, cudaLibrary_t library, const char* name) {
  return api([&](Runtime& runtime) {
    Unit& unit = unit_of(runtime, library);
    const auto& functions = runtime.registry.module_of(unit).syntax().functions;
    const auto found = functions.find(&output(name));
    require(found != functions.end() && found->second.kernel, cudaErrorSymbolNotFound);
    output(kernel) = reinterpret_cast<cudaKernel_t>(const_cast<warpsift::ptx::Function*>(&found->second));
    runtime.registry.add_entity(unit, *kernel, name);
  });
}

cudaError_t cudaLibraryUnload(cudaLibrary_t library) {
  return api([&](Runtime& runtime) { runtime.registry.remove_unit(unit_of(runtime, library)); });
}

}  // extern "C"
