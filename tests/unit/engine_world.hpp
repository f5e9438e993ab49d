#pragma once

#include <algorithm>
#include <csignal>
#include <memory>
#include <vector>

#include "unit/simulation.hpp"
#include "walcat/engine/engine.hpp"
#include "walcat/sink/record_assembler.hpp"

namespace walcat::test {

using namespace std::chrono_literals;
using engine::Engine;

/// One process at a time, between a server and a store.
struct EngineWorld {
  /// Begins a process.
  void launch() {
    engine.reset();
    waiter = std::make_unique<Waiter>(std::make_unique<FakePoller>(timeline));
    auto sink = std::make_unique<ScriptedSink>(sink_script, store, timeline);
    output = std::make_unique<sink::RecordAssembler>(*sink);
    engine = std::make_unique<Engine>(std::move(sink), *output, settings, meter, *waiter);
  }

  /// One connection, from where a resume planner would start it.
  Engine::Ending connect(std::vector<source::Source*> sources = {}) {
    stream_script.start = std::max({engine->progress().received, server.slot,
                                    engine->stored_point().value_or(ResumePoint{}).position()});
    ScriptedStream stream{stream_script, server, store, timeline, *output};
    sources.push_back(&stream);
    return engine->run(sources);
  }

  void signal_after(Duration time) { timeline.signals.emplace(timeline.now + time, SIGTERM); }

  Timeline timeline;
  Server server;
  Store store;
  engine::Settings settings{
      .sync_interval = 10s, .status_interval = 10s, .stall_timeout = 60s, .is_metered = true};
  ScriptedSink::Script sink_script;
  ScriptedStream::Script stream_script;
  report::Meter meter;
  std::unique_ptr<Waiter> waiter;
  std::unique_ptr<sink::RecordAssembler> output;
  std::unique_ptr<Engine> engine;
};

}  // namespace walcat::test
