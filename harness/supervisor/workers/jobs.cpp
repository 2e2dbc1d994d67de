#include "harness/supervisor/workers/jobs.hpp"

#include <future>

#include "harness/supervisor/target/source_trees.hpp"
#include "harness/supervisor/workers/interrupt.hpp"
#include "reports/progress.hpp"

namespace warpsift {

void Jobs::run(int count, const std::function<void(int)>& job) {
  const auto guarded = [&](int number) {
    try {
      job(number);
    } catch (const Interrupted&) {
      // The report says that the run was interrupted.
    } catch (const WrongTree&) {
      broken_ = true;
      throw;
    } catch (const BadDefinition& error) {
      if (!broken_.exchange(true)) builder_.record_bad_definition(error);
    } catch (const std::exception& error) {
      if (broken_.exchange(true)) return;
      builder_.edit([&](Report& report) {
        if (!contains(report.errors, error.what())) report.errors.emplace_back(error.what());
      });
    }
  };
  std::vector<std::future<void>> threads;
  for (int number = 0; number < count; ++number)
    threads.push_back(std::async(std::launch::async, guarded, number));

  ProgressLine progress;
  for (const std::future<void>& thread : threads) {
    while (thread.wait_for(std::chrono::milliseconds(200)) != std::future_status::ready) {
      const auto [recorded, findings] = builder_.edit(
          [](const Report& report) { return std::pair(report.total(), report.findings.size()); });
      const Tally tally = cases_so_far_ ? cases_so_far_() : recorded;
      progress.show({builder_.elapsed().count(), tally.ended(), tally.failed, findings, status_()});
    }
  }
  for (std::future<void>& thread : threads) thread.get();
}

bool Jobs::stopping() const { return broken_ || interrupted(); }

}  // namespace warpsift
