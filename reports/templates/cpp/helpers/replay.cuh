// Puts the contents of these tensors in the captured ones, replays the graph, and copies the results back.
void replay(const std::vector<Tensor>& tensors) {
  const auto copy_all = [](const std::vector<Tensor>& to, const std::vector<Tensor>& from) {
    for (size_t i = 0; i < to.size(); ++i) to[i].copy(to[i].buffer, from[i].buffer, to[i].room, cudaMemcpyDeviceToDevice);
  };
  copy_all(captured, tensors);
  need(cudaGraphLaunch(graph, stream));
  finish(0);
  copy_all(tensors, captured);
}
