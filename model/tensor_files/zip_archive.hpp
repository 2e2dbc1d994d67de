#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "model/tensor_files/byte_reader.hpp"

namespace warpsift::tensor_files {

/// A zip file, which is what .npz and .pt files are. Members may be stored or deflated, and may use zip64.
class ZipArchive {
 public:
  explicit ZipArchive(const std::filesystem::path& file);

  /// What error messages call it.
  const std::string& name() const { return name_; }
  const std::vector<std::string>& members() const { return members_; }

  /// Starts to read a member, whose checksum is verified when its last byte is read or skipped.
  std::unique_ptr<ByteReader> open(const std::string& member) const;

 private:
  std::string name_;
  std::vector<std::string> members_;
};

}  // namespace warpsift::tensor_files
