#include "harness/supervisor/jobs.hpp"

#include <future>

#include "harness/supervisor/interrupt.hpp"
#include "reports/progress.hpp"

namespace warpsift {

void Jobs::run(int count, const std::function<void(int)>& job) {
  const auto guarded = [&](int number) {
    try {
      job(number);
    } catch (const Interrupted&) {
      // The report says so.
    } catch (const std::exception& error) {
      if (!broken_.exchange(true))
        session_.record([&](Report& report) { report.errors.emplace_back(error.what()); });
    }
  };
  std::vector<std::future<void>> threads;
  for (int number = 0; number < count; ++number)
    threads.push_back(std::async(std::launch::async, guarded, number));

  ProgressLine progress;
  for (const std::future<void>& thread : threads) {
    while (thread.wait_for(std::chrono::milliseconds(200)) != std::future_status::ready) {
      const std::size_t findings =
          session_.record([](const Report& report) { return report.findings.size(); });
      progress.show({session_.elapsed().count(), cases_so_far_(), findings, status_()});
    }
  }
}

bool Jobs::stopping() const { return broken_ || interrupted(); }

}  // namespace warpsift
