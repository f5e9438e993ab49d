#pragma once

#include "walcat/base/interface.hpp"
#include "walcat/change/change.hpp"

namespace walcat::change {

/// Watches the stream beside the formatter, as the backfill does.
class Observer : public Interface {
 public:
  /// May hold the transaction back by throwing NotReady.
  virtual void begin(const Transaction& transaction) = 0;
  /// Whether a change that the filter wants may be written. It may throw, and may be asked again.
  virtual bool admits(const Change& change) = 0;
  /// Called for every change or copied row, even an unwanted one. Hidden columns are removed,
  /// but masks are not applied.
  virtual void change(const Change& change, const Transaction& transaction) = 0;
  virtual void commit() = 0;
};

}  // namespace walcat::change
