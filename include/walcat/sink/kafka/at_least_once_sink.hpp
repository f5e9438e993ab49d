#pragma once

#include <memory>

#include "walcat/sink/kafka/outage.hpp"
#include "walcat/sink/kafka/producer.hpp"
#include "walcat/sink/sink.hpp"

namespace walcat::sink::kafka {

/// At least once, and in order. What the brokers have acknowledged is durable.
class AtLeastOnceSink final : public Sink {
 public:
  explicit AtLeastOnceSink(std::unique_ptr<Producer> producer) : producer_(std::move(producer)) {}

  void open(const Opening& /*opening*/) override {}
  void write(const Record& record) override { producer_->write(record); }
  void mark(Lsn position) override;
  void retract() override { producer_->forget_unfinished_line(); }
  void sync() override { synced_records_ = marked_records_; }

  void halt() override { halted_ = true; }

  bool full() const override { return producer_->full(); }
  State poll() override;
  Watch watch() const override;

 private:
  std::unique_ptr<Producer> producer_;
  OutageWatch outage_;
  // Counts and not positions, because a mark can repeat the last one or lie before it.
  std::uint64_t marked_records_ = 0;
  std::uint64_t synced_records_ = 0;
  bool halted_ = false;
};

}  // namespace walcat::sink::kafka
