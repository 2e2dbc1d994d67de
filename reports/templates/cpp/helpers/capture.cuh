cudaGraphExec_t graph;
std::vector<Tensor> captured;

// Warms the kernel up, as an engine does, and captures it in a CUDA graph.
void capture(const std::vector<Tensor>& tensors) {
  call("run", captured = tensors);
  cudaGraph_t recorded = nullptr;
  need(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  const int32_t status = enqueue("run", tensors);
  const cudaError_t ended = cudaStreamEndCapture(stream, &recorded);
  if (ended != cudaSuccess) quit(1, "FAILED: the call cannot be captured", cudaGetErrorString(ended));
  finish(status);
  need(cudaGraphInstantiateWithFlags(&graph, recorded, 0));
}
