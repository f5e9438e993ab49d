#include "unit/memory_files.hpp"

#include <algorithm>

#include "walcat/base/text.hpp"

namespace walcat::test {

class MemoryFiles::OpenFile final : public File {
 public:
  OpenFile(MemoryFiles& files, std::shared_ptr<Inode> inode, std::string path, std::size_t offset)
      : files_(files), inode_(std::move(inode)), path_(std::move(path)), offset_(offset) {}

  FileStatus status() const override {
    return {.id = {.inode = inode_->number}, .size = inode_->cached.size()};
  }

  std::string read(std::uint64_t offset, std::size_t size) const override {
    return inode_->cached.substr(std::min(offset, inode_->cached.size()), size);
  }

  // Half at a time, so that a crash can tear a line.
  std::size_t write(std::string_view bytes) override {
    files_.step();
    const std::size_t size = bytes.size() > 20 ? (bytes.size() / 2) + 10 : bytes.size();
    inode_->cached.replace(offset_, size, bytes.substr(0, size));
    offset_ += size;
    files_.bytes_written_ += size;
    return size;
  }

  void seek(std::uint64_t offset) override { offset_ = offset; }

  void truncate(std::uint64_t size) override {
    files_.step();
    ++files_.truncations_;
    inode_->cached.resize(size);
  }

  void sync() override {
    files_.step();
    if (files_.skipped_sync_ != "file " + path_) inode_->synced = inode_->cached;
  }

  bool try_lock() override { return true; }

 private:
  MemoryFiles& files_;
  std::shared_ptr<Inode> inode_;
  std::string path_;
  std::size_t offset_;
};

std::unique_ptr<File> MemoryFiles::open(const std::string& path, OpenMode mode) {
  using enum OpenMode;
  if (!names_.contains(path)) {
    if (mode == existing || mode == read) return nullptr;
    step();
    names_[path] = std::make_shared<Inode>(Inode{.number = ++inodes_});
  }
  const auto& inode = names_.at(path);
  if (mode == replace) inode->cached.clear();
  return std::make_unique<OpenFile>(*this, inode, path, mode == append ? inode->cached.size() : 0);
}

std::optional<FileId> MemoryFiles::identify(const std::string& path) {
  if (!names_.contains(path)) return std::nullopt;
  return FileId{.inode = names_.at(path)->number};
}

void MemoryFiles::rename(const std::string& from, const std::string& to) {
  step();
  names_[to] = names_.at(from);
  names_.erase(from);
}

void MemoryFiles::remove(const std::string& path) {
  step();
  names_.erase(path);
}

void MemoryFiles::sync_directory_of(const std::string& path) {
  step();
  if (skipped_sync_ != "directory " + path) synced_names_ = names_;
}

std::vector<std::string> MemoryFiles::siblings(const std::string& /*path*/) {
  std::vector<std::string> paths;
  paths.reserve(names_.size());
  for (const auto& [path, inode] : names_) paths.push_back(path);
  return paths;
}

void MemoryFiles::cut_power(Survivors survivors) {
  using enum Survivors;
  const auto survives = [&](const auto& entry) {
    const bool of_checkpoint = contains(entry.first, ".walcat");
    return survivors != nothing && survivors != (of_checkpoint ? other_names : checkpoint_names);
  };
  std::erase_if(synced_names_, survives);
  std::ranges::copy_if(names_, std::inserter(synced_names_, synced_names_.end()), survives);
  names_ = synced_names_;
  for (const auto& [path, inode] : names_) {
    if (survivors == sizes) inode->synced.resize(inode->cached.size());
    if (survivors == ends && inode->cached.size() > inode->synced.size()) {
      inode->cached[inode->synced.size()] = '\0';
      inode->synced = inode->cached;
    }
    inode->cached = inode->synced;
  }
}

void MemoryFiles::plant(const std::string& path, const std::string& content) {
  synced_names_[path] = names_[path] = std::make_shared<Inode>(Inode{++inodes_, content, content});
}

std::string MemoryFiles::content(const std::string& path) const {
  return names_.contains(path) ? names_.at(path)->cached : "";
}

void MemoryFiles::step() {
  if (steps_left_ && (*steps_left_)-- <= 0) throw Crash{};
  if (steps_to_failure_ && (*steps_to_failure_)-- == 0) throw Error{ErrorKind::write, "no space"};
}

}  // namespace walcat::test
