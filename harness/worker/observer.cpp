#include "harness/worker/observer.hpp"

#include "model/errors.hpp"

namespace warpsift {

void Observer::watch_launches() {
  try {
    if (!watching_) watching_ = device_.watch_launches(launches_);
  } catch (const CannotRun& error) {
    obstacle_ = error.what();
  }
}

Features Observer::begin_case(std::size_t entry, std::span<uint8_t> counters) {
  launches_.open();
  return Features(counters, &situations_[entry]);
}

void Observer::end_case(Features& features) {
  launches_.close();
  if (!launches_.signature().empty()) features.note(signature_feature, path_key(launches_.signature()));
}

std::optional<Reached> Observer::take() {
  if (situations_.empty()) return std::nullopt;
  Reached reached{.obstacle = std::exchange(obstacle_, "")};
  for (auto& [entry, log] : situations_) {
    for (NotedSituation& noted : log.take())
      reached.situations.push_back({static_cast<int64_t>(entry), std::move(noted)});
  }
  reached.lines = device_.source_lines();
  reached.lines_run = device_.take_run_lines();
  if (reached.situations.empty() && reached.lines.empty() && reached.lines_run.empty() &&
      reached.obstacle.empty()) {
    return std::nullopt;
  }
  return reached;
}

}  // namespace warpsift
