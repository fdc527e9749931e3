function(fake_library target name version folder)
  add_library(${target} SHARED ${ARGN})
  target_link_libraries(${target} PRIVATE gpuwhy_base PUBLIC dep_cuda_headers)
  target_include_directories(${target} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  # They do a GPU's work on the host, so they are optimised in a build for debugging too.
  target_compile_options(${target} PRIVATE $<$<CONFIG:Debug>:-O2>)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version}
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fakes/${folder})
endfunction()

fake_library(fake_call_table fake_call_table 1 driver fake_call_table.cpp)
fake_library(fake_cuda cuda 1 driver fake_cuda.cpp)
target_link_libraries(fake_cuda PRIVATE fake_call_table)
# A RUNPATH would hide the C++ library that a conda Python brings.
target_link_options(fake_cuda PRIVATE -Wl,--disable-new-dtags)
fake_library(fake_xla fake_xla 1 driver fake_xla.cpp)
set(nvml_sources fake_nvml.cpp fake_nvml_activity.cpp nvml_state.cpp)
fake_library(fake_nvml nvidia-ml 1 driver ${nvml_sources})
target_link_options(fake_nvml PRIVATE -Wl,-Bsymbolic)
target_compile_definitions(fake_nvml PRIVATE NVML_NO_UNVERSIONED_FUNC_DEFS)
fake_library(fake_nvml450 nvidia-ml 1 driver450 ${nvml_sources})
target_compile_definitions(fake_nvml450 PRIVATE NVML_NO_UNVERSIONED_FUNC_DEFS FAKE_OLD_DRIVER)

set(kernels ${PROJECT_SOURCE_DIR}/src/bench/harness/kernels.cu)
set(training_kernels ${PROJECT_SOURCE_DIR}/src/bench/resnet/kernels/training.cu)
set(on_host -include ${CMAKE_CURRENT_SOURCE_DIR}/kernels_on_host.hpp -Wno-unknown-pragmas)
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "${on_host}")
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set(half_flags -mf16c)
  list(APPEND on_host -mfma)
endif()
list(APPEND on_host -include ${CMAKE_CURRENT_SOURCE_DIR}/half.hpp ${half_flags})
set_source_files_properties(${training_kernels} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "${on_host}")
fake_library(fake_cublas cublasLt 13 cublas fake_cublas.cpp)
target_link_libraries(fake_cublas PRIVATE fake_driver openblas)
fake_library(faulty_cublas faulty_cublas 1 faulty faulty_cublas.cpp)
target_link_libraries(faulty_cublas PRIVATE -Wl,--no-as-needed fake_cublas)
set_target_properties(faulty_cublas PROPERTIES SKIP_BUILD_RPATH ON)

fake_library(fake_driver cuda 1 machine fake_driver.cpp fake_contexts.cpp fake_lookup.cpp
             fake_memory.cpp fake_stream.cpp fake_work.cpp nvml_state.cpp ${kernels} ${training_kernels})
fake_library(fake_cudnn cudnn 9 training fake_cudnn.cpp)
target_link_libraries(fake_cudnn PRIVATE fake_driver openblas)
fake_library(fake_nccl nccl 2 training fake_nccl.cpp)
target_link_libraries(fake_nccl PRIVATE fake_driver)
set_source_files_properties(fake_cudnn.cpp fake_nccl.cpp PROPERTIES COMPILE_OPTIONS "${half_flags}")
fake_library(fake_runtime cudart 13 runtime fake_runtime.cpp)
target_link_options(fake_driver PRIVATE -Wl,-Bsymbolic)
target_link_options(fake_runtime PRIVATE -Wl,-Bsymbolic)

fake_library(fake_cupti13 cupti 13 cupti13 fake_cupti.cpp)
target_compile_definitions(fake_cupti13 PRIVATE FAKE_CUPTI_VERSION=130001)
target_link_libraries(fake_cupti13 PRIVATE fake_cuda)

fake_library(fake_profiler fake_profiler 1 driver fake_profiler.cpp)
target_link_libraries(fake_profiler PRIVATE fake_cupti13)

# As in CUDA 12.1, which cannot enable calls one by one.
fake_library(fake_cupti12 cupti 12 cupti12 fake_cupti.cpp)
target_compile_definitions(fake_cupti12 PRIVATE FAKE_CUPTI_VERSION=18)
target_link_libraries(fake_cupti12 PRIVATE fake_cuda)

fake_library(fake_c10 c10 1 allocator fake_c10.cpp)
fake_library(fake_c10_cuda c10_cuda 1 allocator fake_c10_cuda.cpp)
target_link_libraries(fake_c10_cuda PRIVATE fake_c10)
set_target_properties(fake_c10_cuda PROPERTIES NO_SONAME ON)
# As in a hardened build, its table of imports is read-only.
target_link_options(fake_c10_cuda PRIVATE -Wl,-soname,libc10_cuda.so -Wl,-z,now -Wl,-z,relro)
