#include "tests/emulator/support.hpp"

#include <dlfcn.h>

#include <stdexcept>

namespace warpsift::emulator::testing {

void succeed(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorName(error) + (" " + take_fault().message));
}

std::string plugin_path(const std::string& name) { return PLUGIN_FOLDER "/" + name + ".so"; }

void* plugin_symbol(const char* name, const std::string& plugin) {
  void* library = dlopen(plugin_path(plugin).c_str(), RTLD_NOW);
  void* symbol = library == nullptr ? nullptr : dlsym(library, name);
  if (symbol == nullptr) throw std::runtime_error(dlerror());
  return symbol;
}

PtxKernel::PtxKernel(const std::string& body, const std::string& directives) {
  const std::string text =
      ".version 8.4\n.target sm_90\n.address_size 64\n.visible .entry test(.param .u64 data)\n" + directives +
      "\n{\n" + body + "\nret;\n}\n";
  succeed(cudaLibraryLoadData(&library_, text.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  succeed(cudaLibraryGetKernel(&handle, library_, "test"));
}

PtxKernel::~PtxKernel() { cudaLibraryUnload(library_); }

TakenFault take_fault() {
  if (&warpsift_emulator_take_fault == nullptr) return {};
  const char* message = nullptr;
  const warpsift_emulator_fault kind = warpsift_emulator_take_fault(&message);
  return {kind, message};
}

}  // namespace warpsift::emulator::testing
