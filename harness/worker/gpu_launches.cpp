// Every runtime and framework launches through the driver, so its few launch calls are all that is traced.
#include <cuda_runtime_api.h>
#include <cupti.h>
#include <fmt/format.h>

#include "harness/worker/cuda_libraries.hpp"
#include "harness/worker/launch_log.hpp"
#include "model/errors.hpp"

namespace warpsift {
namespace {

template <class Shape>
void note(LaunchLog& log, const char* kernel, const Shape& shape) {
  log.note(kernel, {shape.gridDimX, shape.gridDimY, shape.gridDimZ},
           {shape.blockDimX, shape.blockDimY, shape.blockDimZ}, shape.sharedMemBytes);
}

void CUPTIAPI on_driver_call(void* context, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                             const void* data) {
  if (domain != CUPTI_CB_DOMAIN_DRIVER_API) return;
  const auto& call = *static_cast<const CUpti_CallbackData*>(data);
  if (call.callbackSite != CUPTI_API_ENTER) return;
  LaunchLog& log = *static_cast<LaunchLog*>(context);
  // The variants for a per-thread default stream have the same parameters.
  switch (id) {
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel:
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz:
      return note(log, call.symbolName, *static_cast<const cuLaunchKernel_params*>(call.functionParams));
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel:
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel_ptsz:
      return note(log, call.symbolName,
                  *static_cast<const cuLaunchCooperativeKernel_params*>(call.functionParams));
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx:
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz:
      if (const auto* config = static_cast<const cuLaunchKernelEx_params*>(call.functionParams)->config)
        note(log, call.symbolName, *config);
      return;
    default:
      return;
  }
}

}  // namespace

void trace_gpu_launches(LaunchLog& log) {
  const Library cupti = load_cuda_library("cupti");
  const auto require = [&](CUptiResult result) {
    if (result == CUPTI_SUCCESS) return;
    const char* text = "an unknown error";
    cupti.get<decltype(cuptiGetResultString)>("cuptiGetResultString")(result, &text);
    throw CannotRun(fmt::format("CUPTI gave {}; it cannot be used while a profiler is attached", text));
  };
  CUpti_SubscriberHandle subscriber = nullptr;
  require(cupti.get<decltype(cuptiSubscribe)>("cuptiSubscribe")(&subscriber, on_driver_call, &log));
  const auto enable = cupti.get<decltype(cuptiEnableCallback)>("cuptiEnableCallback");
  for (const CUpti_CallbackId id :
       {CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz,
        CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel,
        CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel_ptsz, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx,
        CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz}) {
    require(enable(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id));
  }
}

}  // namespace warpsift
