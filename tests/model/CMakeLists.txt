warpsift_add_tests(model_tests warpsift_ops)
target_sources(model_tests PRIVATE spy.cpp)
target_compile_definitions(model_tests PRIVATE DESCRIPTION="${PROJECT_SOURCE_DIR}/tests/releases/1/description.json")
