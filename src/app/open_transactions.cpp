#include "walcat/app/open_transactions.hpp"

#include <linux/magic.h>
#include <sys/vfs.h>

#include <utility>

#include "walcat/base/descriptor.hpp"
#include "walcat/base/log.hpp"
#include "walcat/base/server_version.hpp"
#include "walcat/base/timeouts.hpp"

namespace walcat::app {
namespace {

constexpr std::uint64_t default_room = std::uint64_t{16} << 30U;
/// Each try that fails has the server decode the open transactions twice.
constexpr std::chrono::minutes between_tries{10};

std::uint64_t room_for(const cli::StreamSettings& settings) {
  // Neither could connect again, to go on without streaming.
  if (settings.temporary || settings.peek) return 0;
  if (plugin::option_flag(settings.output.options, "streaming") == false) return 0;
  if (settings.spool_size) return *settings.spool_size;
  struct statfs folder{};
  // The first spool reports a folder that cannot be used.
  if (::statfs(scratch_folder().c_str(), &folder) != 0 ||
      (folder.f_type != TMPFS_MAGIC && std::cmp_not_equal(folder.f_type, RAMFS_MAGIC)))
    return default_room;
  if (!settings.output.is_raw())
    log::debug("not streaming open transactions, because \"{}\" is not on a disk",
               printable(scratch_folder()));
  return 0;
}

// A streamed transaction may lack its origin, and on server 14 the LSN of its beginning.
bool can_be_reassembled(const DecodePlan& plan, const cli::StreamSettings& settings) {
  return plan.mode == DecodePlan::Mode::decoded &&
         !plan.format->effects_of(settings.output.options).needs_origins &&
         (!settings.end || plan.server_version >= since::skipped_empty_transactions);
}

}  // namespace

OpenTransactions::OpenTransactions(const Context& context)
    : context_(context), room_(room_for(context.settings)) {}

plugin::Reassembler* OpenTransactions::begin(const DecodePlan& plan, plugin::Options& options) {
  if (room_ == 0 || !can_be_reassembled(plan, context_.settings) ||
      (next_try_ != never && Clock::now() < next_try_))
    return nullptr;
  next_try_ = never;
  audit_.emplace(context_.connector.ordinary_parameters(), context_.slot);
  reassembler_ =
      plan.plugin->ask_for_open_transactions(options, plan.server_version, room_, *audit_);
  return reassembler_.get();
}

bool OpenTransactions::end(const Error* failure) {
  const auto reassembler = std::move(reassembler_);
  if (failure == nullptr || !reassembler) return false;
  // A change that will be rolled back can make a row filter or an output function fail.
  const bool is_of_server = failure->kind() == ErrorKind::decoding_fails ||
                            failure->kind() == ErrorKind::server ||
                            failure->kind() == ErrorKind::publication_too_young;
  if (failure->kind() != ErrorKind::cannot_reassemble &&
      !(is_of_server && reassembler->is_in_block()))
    return false;
  log::info("going on without streaming open transactions: {}", failure->what());
  next_try_ = Clock::now() + timeouts::scaled(between_tries);
  return true;
}

}  // namespace walcat::app
