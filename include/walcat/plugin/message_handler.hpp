#pragma once

#include <string_view>

#include "walcat/base/interface.hpp"
#include "walcat/base/lsn.hpp"

namespace walcat::plugin {

/// A decoder or a raw filter. It lasts through reconnects, and sees each message once, apart from
/// those that describe tables.
class MessageHandler : public Interface {
 public:
  /// If it throws, the message has had no effect. The kind is `undecodable` if it is malformed.
  virtual void take(Lsn lsn, std::string_view message) = 0;
};

}  // namespace walcat::plugin
