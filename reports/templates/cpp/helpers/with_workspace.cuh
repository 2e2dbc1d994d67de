std::vector<Tensor> with_workspace(char byte, std::vector<Tensor> tensors) {
  tensors.push_back(Tensor("bytes", output, on_host, int64, {}).filled(0));
  call("workspace", tensors);
  const int64_t size = tensors.back().bits({});
  EXPECT(size >= 0);
  tensors.back() = Tensor("workspace", in_out, on_device, uint8, {size}).filled(byte);
  return tensors;
}
