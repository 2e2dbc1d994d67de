// A top-k mask for showing that each check can fail. Its bugs are listed, with commas between, in the
// environment variable BUGS and in the name of its file. BUG%N has the bug only at vocabularies of N
// modulo 8.
#include <dlfcn.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <random>
#include <tuple>
#include <utility>
#include <warpsift/plugin.hpp>

namespace {

using warpsift::plugin::Call;

std::string listed_bugs() {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&listed_bugs), &self);
  const char* const bugs = std::getenv("BUGS");
  return "," + std::filesystem::path(self.dli_fname).stem().string() + "," + (bugs != nullptr ? bugs : "") +
         ",";
}

int present_vocab = 0;

bool has_here(const std::string& bug) {
  static const std::string bugs = listed_bugs();
  return bugs.find("," + bug + "%" + std::to_string(present_vocab % 8) + ",") != std::string::npos;
}

bool has(const std::string& bug) {
  static const std::string bugs = listed_bugs();
  return bugs.find("," + bug + ",") != std::string::npos || has_here(bug);
}

/// For the bugs that begin at a vocabulary of 5, unless they are listed with their own.
bool has_late(const std::string& bug) { return has(bug) && (present_vocab >= 5 || has_here(bug)); }

/// What a row leaves in the workspace.
struct Note {
  int tag;
  int number;
};
constexpr int note_tag = 12345;

struct Mask {
  float* logits;
  const int* top_k;
  const int* real_rows;
  float* out;
  int rows;
  int vocab;
  int64_t stride;

  Note* notes = nullptr;
  int frozen_real_rows = -1;
  bool wrong = has("drops-all");
  bool splits_ties = has("splits-ties");
  bool writes_past_end = has_late("writes-past-end");
  bool reads_far_away = has_late("reads-far-away");
  bool peeks = has("peeks");
  bool changes_input = has_late("changes-input");
  bool writes_gap = has_late("writes-gap");
  bool skips_last = has("skips-last");
  bool reads_padding = has("reads-padding");
  bool races = has("races");
  bool traps = has_late("traps");
  bool spins = has_late("spins");
  bool caches_k = has("caches-k");
  bool tires = has("tires");
};

__global__ void mask_kernel(Mask m) {
  const int row = blockIdx.x;
  if (row >= (m.frozen_real_rows >= 0 ? m.frozen_real_rows : *m.real_rows)) return;
  float* const logits = m.logits + row * m.stride;
  float* const out = m.out + int64_t{row} * m.vocab;

  __shared__ int k;
  if (threadIdx.x == 0) {
    int wanted = m.top_k[row];
    if (m.notes != nullptr) {
      Note& note = m.notes[row];
      if (note.tag != note_tag) note = {note_tag, m.caches_k ? wanted : 0};
      if (m.caches_k) wanted = note.number;
      if (m.tires && ++note.number >= 3) wanted = 0;
    }
    k = wanted;
  }
  if (!m.races) __syncthreads();

  const bool padding_is_nan = m.reads_padding && isnan(m.logits[(m.rows - 1) * m.stride]);
  for (int i = threadIdx.x; i < m.vocab - (m.skips_last && m.vocab > 4); i += blockDim.x) {
    int ahead = 0;
    for (int j = 0; j < m.vocab; ++j)
      ahead += logits[j] > logits[i] || (m.splits_ties && j < i && logits[j] == logits[i]);
    out[i] = ahead < k && !padding_is_nan && !m.wrong ? logits[i] : -INFINITY;
  }
  __syncthreads();

  if (threadIdx.x != 0) return;
  if (m.writes_past_end && row == m.rows - 1) out[m.vocab] = 0;
  if (m.reads_far_away) out[0] = logits[int64_t{1} << 40];
  if (m.peeks && static_cast<const volatile int*>(m.real_rows)[1] == note_tag) out[0] = 0;
  if (m.changes_input) logits[1] = 12345;
  if (m.writes_gap && m.stride > m.vocab && row + 1 < m.rows) logits[m.vocab] = 0;
  if (m.traps) __trap();
  while (m.spins && *static_cast<const volatile int*>(m.real_rows) >= 0) continue;
}

/// The bugs of the host code.
void misbehave() {
  if (has_late("refuses")) throw std::runtime_error("this vocabulary is not supported");
  if (has_late("declines")) throw warpsift::plugin::Declined("past a joint limit");
  if (has_late("lacks-memory")) throw warpsift::plugin::Unavailable("out of memory");
  if (has_late("aborts")) std::abort();
  if (has_late("sleeps")) pause();
}

struct Launcher {
  int warm_real_rows = 0;
  int largest_vocab = 0;
  int latest_vocab = 0;
  int former_vocab = 0;
  bool compiled = false;

  void operator()(const Call& call) {
    const auto logits = call["logits"];
    present_vocab = static_cast<int>(logits.size(1));
    Mask mask{logits.data<float>(),      call["top_k"].data<int>(),        call["real_rows"].data<int>(),
              call["out"].data<float>(), static_cast<int>(logits.size(0)), static_cast<int>(logits.size(1)),
              logits.stride(0)};
    mask.notes = call.find("workspace").data<Note>();
    misbehave();
    if (has("ignores-stride")) mask.stride = mask.vocab;
    if (has("flickers")) mask.wrong = mask.vocab >= 5 && std::random_device()() % 2 == 0;
    if (has("remembers")) mask.wrong = mask.vocab < 4 && largest_vocab > 20;
    if (mask.vocab != latest_vocab) former_vocab = std::exchange(latest_vocab, mask.vocab);
    if (has("reads-leftovers")) mask.wrong = mask.vocab % 8 == 5 && former_vocab % 8 != 5;
    largest_vocab = std::max(largest_vocab, mask.vocab);
    if (has("compiles") && !std::exchange(compiled, true))
      std::ignore = std::system("timeout 1.5 sh -c 'while :; do :; done'");

    cudaStreamCaptureStatus capturing{};
    cudaStreamIsCapturing(call.stream(), &capturing);
    if (has("syncs") || (has("freezes-count") && capturing == cudaStreamCaptureStatusNone)) {
      cudaMemcpyAsync(&warm_real_rows, mask.real_rows, sizeof(int), cudaMemcpyDeviceToHost, call.stream());
      warpsift::plugin::require(cudaStreamSynchronize(call.stream()));
    }
    if (has("freezes-count")) mask.frozen_real_rows = warm_real_rows;
    const int threads = has_late("overfills-block") ? 2048 : has("switches") && mask.vocab > 37 ? 128 : 64;
    // Only the first vocabulary of the wider path is wrong.
    if (has("switches") && mask.vocab == 38) mask.wrong = true;
    mask_kernel<<<mask.rows, threads, 0, call.stream()>>>(mask);
  }
};

}  // namespace

WARPSIFT_PLUGIN({"mask", "sampler.filter",
                 R"({"arguments": ["top_k", "real_rows"], "layouts": ["row_stride"], "top_k_ties": "keep_all",
                     "limits": {"vocab": {"max": 64}, "rows": {"max": 16}}, "capturable": true, "repeatable": true})",
                 Launcher(), [](const Call& call) { return call["logits"].size(0) * sizeof(Note); }})
