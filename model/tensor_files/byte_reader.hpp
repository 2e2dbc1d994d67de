#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <utility>

namespace warpsift::tensor_files {

/// Throws the InputError "SOURCE: CAUSE".
[[noreturn]] void refuse(std::string_view source, std::string_view cause);

/// Reads a file, or a member of an archive, from its start towards its end. Errors are InputErrors.
class ByteReader {
 public:
  ByteReader(const ByteReader&) = delete;
  ByteReader& operator=(const ByteReader&) = delete;
  virtual ~ByteReader() = default;

  /// What error messages call it.
  const std::string& name() const { return name_; }
  /// The number of bytes that have been neither read nor skipped.
  uint64_t left() const { return left_; }

  std::string read(uint64_t count);
  void skip(uint64_t count);

 protected:
  ByteReader(std::string name, uint64_t size) : name_(std::move(name)), left_(size) {}

 private:
  virtual void read_exactly(char* bytes, std::size_t count) = 0;
  /// By default this reads the bytes and drops them.
  virtual void skip_exactly(uint64_t count);
  void consume(uint64_t count);

  std::string name_;
  uint64_t left_;
};

class FileReader final : public ByteReader {
 public:
  explicit FileReader(const std::filesystem::path& file);

 private:
  void read_exactly(char* bytes, std::size_t count) override;
  void skip_exactly(uint64_t count) override;

  std::ifstream stream_;
};

}  // namespace warpsift::tensor_files
