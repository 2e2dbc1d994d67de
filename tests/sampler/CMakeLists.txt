warpsift_add_tests(sampler_tests warpsift_ops)
target_sources(sampler_tests PRIVATE sorting_sampler.cpp support.cpp)
target_sources(sampler_tests PRIVATE driver.cpp)
