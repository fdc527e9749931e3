# nvcc is called directly: CMake's CUDA support does not know the layout of NVIDIA's PyPI packages.
set(pipeline ${PROJECT_BINARY_DIR}/examples/pipeline)
add_custom_command(
  OUTPUT ${pipeline}
  COMMAND ${GPUWHY_CUDA}/bin/nvcc -std=c++17 -O2 -g -arch=sm_75 -L${GPUWHY_CUDA}/lib
          -Xcompiler=-ffile-prefix-map=${PROJECT_SOURCE_DIR}/=
          $<$<BOOL:${GPUWHY_WERROR}>:--Werror=all-warnings>
          -o ${pipeline} ${CMAKE_CURRENT_SOURCE_DIR}/pipeline.cu
  DEPENDS pipeline.cu
  COMMAND_EXPAND_LISTS)
add_custom_target(pipeline_example ALL DEPENDS ${pipeline})

# Lets the recorder find CUPTI on a machine that has a driver but no toolkit.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/gpuwhy)
file(CREATE_LINK ${GPUWHY_CUDA} ${PROJECT_BINARY_DIR}/lib/gpuwhy/cuda SYMBOLIC)

# Never built: it gives clang-tidy the flags to read the example as plain C++.
add_library(pipeline_for_lint OBJECT EXCLUDE_FROM_ALL pipeline.cu)
set_source_files_properties(pipeline.cu PROPERTIES LANGUAGE CXX)
target_link_libraries(pipeline_for_lint PRIVATE dep_cuda_headers)
