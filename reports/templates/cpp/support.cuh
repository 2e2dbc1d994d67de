// The plugin's interface: a table of functions that take named DLPack tensors.
struct DType { uint8_t code, bits; uint16_t lanes = 1; };
struct Argument {
  const char* name;
  int32_t role;
  void* data;
  int32_t device_type, device_id, ndim;
  DType dtype;
  const int64_t *shape, *strides;
  uint64_t byte_offset;
};
struct Call { const char* verb; const Argument* arguments; size_t count; void* stream; char* message; size_t room; };
struct Plugin {
  const char* (*describe)();
  void* (*create)(const char* entry, char* message, size_t room);
  int32_t (*call)(void* instance, const Call*);
  void (*destroy)(void* instance);
};
enum Role { input, output, in_out };
enum Place { on_host = 1, on_device = 2 };
constexpr DType int32{0, 32}, int64{0, 64}, uint8{1, 8}, float16{2, 16}, float32{2, 32}, float64{2, 64},
    bfloat16{4, 16}, float8_e4m3fn{10, 8}, float8_e5m2{12, 8};
constexpr float inf = INFINITY, nan = NAN;

const Plugin* plugin;
void* instance;
cudaStream_t stream;
char message[8192];
size_t band = 256;  // The guard bytes before and after each tensor.

[[noreturn]] void quit(int status, const char* what, const char* why) {
  std::printf("%s: %s\n", what, why);
  std::fflush(stdout);
  std::_Exit(status);
}
void need(cudaError_t error) {
  if (error != cudaSuccess) quit(2, "cannot run", cudaGetErrorString(error));
}
#define EXPECT(...) ((__VA_ARGS__) ? void() : quit(1, "FAILED", #__VA_ARGS__))

using Sizes = std::vector<int64_t>;

// A handle on a tensor between guard bytes (0x7F). An output starts as poison (0x7E).
struct Tensor {
  const char* name;
  Role role;
  Place place;
  DType dtype;
  Sizes shape, strides;
  int64_t width = dtype.bits / 8, elements = 1;
  size_t room;
  char *buffer, *data;

  Tensor(const char* name, Role role, Place place, DType dtype, Sizes shape, Sizes given = {}, int64_t offset = 0)
      : name(name), role(role), place(place), dtype(dtype), shape(shape), strides(shape) {
    int64_t span = 1, dense = 1;
    for (size_t i = shape.size(); i-- > 0; dense *= shape[i] ? shape[i] : 1) {
      strides[i] = given.empty() ? dense : given[i];
      span += (shape[i] - 1) * strides[i];
      elements *= shape[i];
    }
    room = 2 * band + (offset + (elements ? span : 0)) * width;
    if (place == on_host) buffer = static_cast<char*>(std::malloc(room));
    if (place == on_device) need(cudaMalloc(reinterpret_cast<void**>(&buffer), room ? room : 1));
    data = buffer + band + offset * width;
    if (huge()) return;
    if (place == on_host) std::memset(buffer, 0x7F, room);
    if (place == on_device) need(cudaMemset(buffer, 0x7F, room));
    if (role == output) filled(0x7E);
  }
  bool huge() const { return room > 1 << 30; }
  void copy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) const {
    if (place == on_host) std::memcpy(to, from, bytes);
    if (place == on_device) need(cudaMemcpy(to, from, bytes, kind));
  }

  // Stores its last elements, counted row-major. Those before them are zero.
  template <class T>
  Tensor holding(const std::vector<T>& values) const {
    const int64_t count = values.size() * sizeof(T) / width;
    if (count < elements && !huge()) filled(0);
    const int64_t run = !shape.empty() && strides.back() == 1 ? shape.back() : 1;
    for (int64_t done = 0; done < count; done += run) {
      int64_t at = 0, rest = elements - count + done;
      for (size_t i = shape.size(); i-- > 0; rest /= shape[i]) at += rest % shape[i] * strides[i];
      copy(data + at * width, reinterpret_cast<const char*>(values.data()) + done * width, run * width,
           cudaMemcpyHostToDevice);
    }
    return *this;
  }
  Tensor filled(char byte) const { return holding(std::vector<char>(elements * width, byte)); }

  uint64_t bits(const Sizes& index) const {
    uint64_t bits = 0, at = 0;
    for (size_t i = 0; i < index.size(); ++i) at += index[i] * strides[i];
    copy(&bits, data + at * width, width, cudaMemcpyDeviceToHost);
    return bits;
  }
  double at(const Sizes& index) const {
    const uint64_t all = bits(index);
    if (dtype.code <= 1) return width == 4 ? static_cast<int32_t>(all) : static_cast<int64_t>(all);
    const int e = dtype.code == 10 ? 4 : dtype.code == 4 || width == 4 ? 8 : 5, m = dtype.bits - 1 - e;
    const int exponent = all >> m & ((1 << e) - 1), fraction = all & ((1 << m) - 1);
    double size = std::ldexp(fraction + (exponent ? 1 << m : 0), (exponent ? exponent : 1) + 1 - (1 << (e - 1)) - m);
    if (exponent == (1 << e) - 1 && (e > 4 || fraction == 7)) size = fraction ? nan : inf;
    return all >> (e + m) ? -size : size;
  }
};

template <class T>
Tensor scalar(const char* name, DType dtype, T value) {
  return Tensor(name, input, on_host, dtype, {}).holding<T>({value});
}

int32_t enqueue(const char* verb, const std::vector<Tensor>& tensors) {
  static const int64_t none = 0;
  std::vector<Argument> arguments;
  for (const Tensor& t : tensors) {
    const int32_t ndim = t.shape.size();
    arguments.push_back({t.name, t.role, t.elements ? t.data : nullptr, t.place, 0, ndim, t.dtype,
                         ndim ? t.shape.data() : &none, ndim ? t.strides.data() : &none, 0});
  }
  const Call request{verb, arguments.data(), arguments.size(), stream, message, sizeof message - 1};
  return plugin->call(instance, &request);
}

void finish(int32_t status) {
  const cudaError_t launched = cudaGetLastError(), finished = cudaStreamSynchronize(stream);
  if (finished != cudaSuccess) quit(1, "FAILED: the kernel faulted", cudaGetErrorString(finished));
  if (status == 1) quit(0, "skipped: the plugin declines this input", message);
  if (status == 3) quit(2, "cannot run", message);
  if (status != 0) quit(1, "FAILED: a valid input was refused", message);
  if (launched != cudaSuccess) quit(1, "FAILED: the launch failed", cudaGetErrorString(launched));
}

void call(const char* verb, const std::vector<Tensor>& tensors) { finish(enqueue(verb, tensors)); }

void load(const char* path, const char* entry) {
  need(cudaStreamCreateWithFlags(&stream, cudaStreamDefault));
  char* const file = realpath(path, nullptr);
  void* const library = dlopen(file ? file : path, RTLD_NOW);
  void* const table = library ? dlsym(library, "warpsift_target_v1") : nullptr;
  if (!table) quit(2, "cannot run", dlerror());
  plugin = reinterpret_cast<const Plugin* (*)()>(table)();
  instance = plugin->create(entry, message, sizeof message - 1);
  if (!instance) quit(2, "cannot run", message);
}
