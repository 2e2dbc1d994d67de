warpsift_add_tests(kv_tests warpsift_ops)
set(manager block_hash.cpp block_manager.cpp block_pool.cpp)
list(TRANSFORM manager PREPEND ${PROJECT_SOURCE_DIR}/kernels/kv/prefix/)
target_sources(kv_tests PRIVATE common/support.cpp ${manager})
