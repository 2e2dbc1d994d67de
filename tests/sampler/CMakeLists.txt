warpsift_add_tests(sampler_tests warpsift_ops)
target_sources(sampler_tests PRIVATE common/sorting_sampler.cpp common/support.cpp)
target_sources(sampler_tests PRIVATE common/driver.cpp)
