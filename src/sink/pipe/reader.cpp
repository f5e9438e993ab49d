#include "walcat/sink/pipe/reader.hpp"

#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include <fmt/core.h>

#include "walcat/base/descriptor.hpp"
#include "walcat/base/process_tree.hpp"

namespace walcat::sink {
namespace {

/// The inode of the other end of a Unix socket, or 0 if the kernel does not say.
std::uint32_t peer_inode(ino_t inode) {
  struct Request {
    nlmsghdr header;
    unix_diag_req body;
  };
  struct Answer {
    nlmsghdr header;
    unix_diag_msg body;
    nlattr first_attribute;
    std::uint32_t peer;
  };
  const Request request{.header = {.nlmsg_len = sizeof(Request),
                                   .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                                   .nlmsg_flags = NLM_F_REQUEST},
                        .body = {.sdiag_family = AF_UNIX,
                                 .udiag_ino = static_cast<std::uint32_t>(inode),
                                 .udiag_show = UDIAG_SHOW_PEER,
                                 .udiag_cookie = {~0U, ~0U}}};
  Answer answer{};
  const Descriptor kernel{::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG)};
  const bool is_answered = kernel && ::send(kernel.get(), &request, sizeof request, 0) > 0 &&
                           ::recv(kernel.get(), &answer, sizeof answer, MSG_DONTWAIT) > 0 &&
                           answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
                           answer.first_attribute.nla_type == UNIX_DIAG_PEER;
  return is_answered ? answer.peer : 0;
}

/// The target of the links in /proc/PID/fd that refer to the other end. walcat compares these
/// names, because following another process's link could hang on a network file system.
std::filesystem::path name_of_other_end(int fd) {
  struct stat status{};
  if (::fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode))
    return fmt::format("socket:[{}]", peer_inode(status.st_ino));
  std::error_code unknown;
  return std::filesystem::read_symlink(fmt::format("/proc/self/fd/{}", fd), unknown);
}

bool holds_for_reading(pid_t pid, const std::filesystem::path& name) {
  using std::filesystem::perms;
  std::error_code code;
  for (std::filesystem::directory_iterator at{fmt::format("/proc/{}/fd", pid), code}, end;
       at != end; at.increment(code)) {
    if (std::filesystem::read_symlink(*at, code) != name) continue;
    // The link's own permissions tell how the descriptor was opened.
    const perms mode = at->symlink_status(code).permissions();
    if (!code && (mode & perms::owner_read) != perms::none) return true;
  }
  return false;
}

}  // namespace

Reader find_reader(int fd) {
  const std::filesystem::path name = name_of_other_end(fd);
  if (name.empty()) return Reader::hidden;
  const auto reads = [&](pid_t pid) { return pid != ::getpid() && holds_for_reading(pid, name); };
  if (std::ranges::any_of(list_ancestors(), reads)) return Reader::ancestor;
  // The newest first, because the reader is seldom much older than walcat.
  std::vector<pid_t> all = list_processes();
  std::ranges::reverse(all);
  return std::ranges::any_of(all, reads) ? Reader::other : Reader::hidden;
}

}  // namespace walcat::sink
