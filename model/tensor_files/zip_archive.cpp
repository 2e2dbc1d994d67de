#include "model/tensor_files/zip_archive.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>

#include <clocale>
#include <optional>
#include <utility>

namespace warpsift::tensor_files {
namespace {

constexpr std::size_t most_members = 1 << 16;

/// Goes through the members of an archive with libarchive, which can only move forwards.
class ZipCursor {
 public:
  struct Member {
    std::string name;
    uint64_t size;
  };

  explicit ZipCursor(const std::string& file) : handle_(archive_read_new(), archive_read_free) {
    constexpr std::size_t block_bytes = 1 << 16;
    archive_read_support_format_zip_seekable(handle_.get());
    if (archive_read_open_filename(handle_.get(), file.c_str(), block_bytes) != ARCHIVE_OK)
      refuse(file, "is a zip archive that is damaged or cut off");
  }

  /// Moves to the next member, if there is one.
  std::optional<Member> next(const std::string& source) {
    // libarchive converts names to the locale's encoding, and torch names its folder after the file.
    static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    const locale_t previous = uselocale(utf8);
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(handle_.get(), &entry);
    const char* const name =
        status == ARCHIVE_OK || status == ARCHIVE_WARN ? archive_entry_pathname(entry) : "";
    uselocale(previous);
    if (status == ARCHIVE_EOF) return std::nullopt;
    if (status < ARCHIVE_WARN) fail(source);
    return Member{name != nullptr ? name : "", static_cast<uint64_t>(archive_entry_size(entry))};
  }

  /// Reads from the current member, and returns the number of bytes, which is smaller only at its end.
  std::size_t read(char* bytes, std::size_t count, const std::string& source) {
    const la_ssize_t got = archive_read_data(handle_.get(), bytes, count);
    if (got < 0) fail(source);
    return static_cast<std::size_t>(got);
  }

 private:
  [[noreturn]] void fail(const std::string& source) const {
    const char* const cause = archive_error_string(handle_.get());
    refuse(source, fmt::format("is damaged or unreadable: {:.200}", cause != nullptr ? cause : "bad header"));
  }

  std::unique_ptr<archive, int (*)(archive*)> handle_;
};

/// Reads the member that a cursor has moved to.
class MemberReader final : public ByteReader {
 public:
  MemberReader(std::string name, uint64_t size, ZipCursor cursor)
      : ByteReader(std::move(name), size), cursor_(std::move(cursor)), unread_(size) {}

 private:
  void read_exactly(char* bytes, std::size_t count) override {
    if (cursor_.read(bytes, count, name()) != count) refuse(name(), "is damaged or cut off");
    unread_ -= count;
    // libarchive verifies the checksum when it is asked to read past the end.
    if (char extra = 0; unread_ == 0 && cursor_.read(&extra, 1, name()) != 0)
      refuse(name(), "is damaged: it is longer than its header says");
  }

  ZipCursor cursor_;
  uint64_t unread_;
};

}  // namespace

ZipArchive::ZipArchive(const std::filesystem::path& file) : name_(file.string()) {
  ZipCursor cursor(name_);
  while (std::optional<ZipCursor::Member> member = cursor.next(name_)) {
    if (members_.size() == most_members) refuse(name_, fmt::format("has more than {} members", most_members));
    members_.push_back(std::move(member->name));
  }
}

std::unique_ptr<ByteReader> ZipArchive::open(const std::string& member) const {
  const std::string source = fmt::format("{}: {:.200}", name_, member);
  ZipCursor cursor(name_);
  while (const std::optional<ZipCursor::Member> found = cursor.next(name_)) {
    if (found->name == member) return std::make_unique<MemberReader>(source, found->size, std::move(cursor));
  }
  refuse(source, "is missing from the archive");
}

}  // namespace warpsift::tensor_files
