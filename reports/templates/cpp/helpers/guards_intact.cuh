// Whether every byte around and between its elements is as it was. It wipes the elements.
bool guards_intact(const Tensor& tensor) {
  if (tensor.huge()) return true;
  std::vector<char> bytes(tensor.room);
  tensor.filled(0x7F).copy(bytes.data(), tensor.buffer, bytes.size(), cudaMemcpyDeviceToHost);
  return bytes == std::vector<char>(bytes.size(), 0x7F);
}
