std::vector<char> from_file(const char* name, size_t size) {
  std::vector<char> bytes(size);
  FILE* const file = std::fopen(name, "rb");
  if (!file || std::fread(bytes.data(), 1, size, file) != size) quit(2, "cannot read", name);
  std::fclose(file);
  return bytes;
}
