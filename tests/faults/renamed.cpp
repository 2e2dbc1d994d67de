// Serves the one entry point of the plugin $KERNEL under the description $DESCRIPTION. test_as_schemas.py
// uses it to judge a built-in op's kernel by a schema.
#include <dlfcn.h>
#include <warpsift/target.h>

#include <cstdlib>
#include <string_view>
#include <vector>

namespace {

const warpsift_target& kernel() {
  static const warpsift_target* const table = reinterpret_cast<decltype(&warpsift_target_v1)>(
      dlsym(dlopen(std::getenv("KERNEL"), RTLD_NOW), "warpsift_target_v1"))();
  return *table;
}

/// A schema leaves layouts to the generator, so the flag `head_major` is read off the cache's strides.
int32_t call(void* instance, const warpsift_call* given) {
  std::vector<warpsift_argument> arguments(given->arguments, given->arguments + given->argument_count);
  int64_t head_major = 0;
  for (const warpsift_argument& each : arguments) {
    if (std::string_view(each.name) == "key_cache")
      head_major = each.tensor.strides[1] < each.tensor.strides[2];
  }
  arguments.push_back({"head_major", WARPSIFT_INPUT, {&head_major, {kDLCPU, 0}, 0, {kDLInt, 64, 1}}});
  warpsift_call whole = *given;
  whole.arguments = arguments.data();
  whole.argument_count = arguments.size();
  return kernel().call(instance, &whole);
}

}  // namespace

const warpsift_target* warpsift_target_v1() {
  static const warpsift_target table{[]() -> const char* { return std::getenv("DESCRIPTION"); },
                                     kernel().create, call, kernel().destroy};
  return &table;
}
