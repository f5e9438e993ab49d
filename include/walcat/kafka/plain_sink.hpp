#pragma once

#include <memory>

#include "walcat/kafka/outage.hpp"
#include "walcat/kafka/producer.hpp"
#include "walcat/sink/sink.hpp"

namespace walcat::kafka {

/// At least once, and in order. What the brokers have acknowledged is durable.
class PlainSink final : public sink::Sink {
 public:
  explicit PlainSink(std::unique_ptr<Producer> producer) : producer_(std::move(producer)) {}

  void open(const sink::Source& /*source*/) override {}
  void write(const Record& record) override { producer_->write(record); }
  void mark(Lsn position) override;
  void retract() override { producer_->forget_unfinished_line(); }
  void sync() override { synced_to_ = marked_; }
  void retry() override {}
  void halt() override { halted_ = true; }

  bool full() const override { return producer_->full(); }
  sink::State poll() override;
  Watch watch() const override;

 private:
  std::unique_ptr<Producer> producer_;
  OutageWatch outage_;
  Lsn marked_;
  Lsn synced_to_;
  bool rewound_ = false;
  bool halted_ = false;
};

}  // namespace walcat::kafka
