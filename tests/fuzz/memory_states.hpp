#pragma once

#include "walcat/base/resume_point.hpp"

namespace walcat::test {

class MemoryStates final : public StateStore {
 public:
  bool outlasts_run() const override { return false; }
  const SourceStates& states() const override { return states_; }
  void set_state(const std::string& name, const std::string& state) override {
    update(states_, {{name, state}});
  }

 private:
  SourceStates states_;
};

}  // namespace walcat::test
