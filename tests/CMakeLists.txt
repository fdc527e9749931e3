add_subdirectory(fakes)

# Built with and without optimisation, since inlining and frame pointers change how stacks unwind.
foreach(level 0 2)
  add_executable(native_loop_O${level} profiler/programs/native_loop.cpp)
  target_compile_options(native_loop_O${level} PRIVATE -O${level} -g2)
  target_link_libraries(native_loop_O${level} PRIVATE fake_cuda)
  set_target_properties(native_loop_O${level} PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endforeach()

add_executable(window_edges profiler/programs/window_edges.cpp)
target_link_libraries(window_edges PRIVATE fake_cuda Threads::Threads)
set_target_properties(window_edges PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(driver_loop profiler/programs/driver_loop.cpp)
target_link_libraries(driver_loop PRIVATE fake_cuda -Wl,-z,now -Wl,-z,relro)
set_target_properties(driver_loop PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# Its recordings are kept, so its debug info names no folder of the machine that built it.
add_executable(fake_pipeline profiler/programs/fake_pipeline.cpp)
target_compile_options(fake_pipeline PRIVATE -g2 -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=
                       -fdebug-prefix-map=${PROJECT_BINARY_DIR}=.)
target_link_libraries(fake_pipeline PRIVATE fake_cuda)
set_target_properties(fake_pipeline PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(MPI_FOUND)
  add_executable(mpi_loop profiler/programs/mpi_loop.cpp)
  target_compile_options(mpi_loop PRIVATE -g2)
  target_link_libraries(mpi_loop PRIVATE fake_cuda MPI::MPI_CXX)
  set_target_properties(mpi_loop PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endif()

# What the recorder's and the limiter's tests load into a program.
add_custom_target(injected)
add_dependencies(injected gpuwhy_recorder gpuwhy_cap_cuda gpuwhy_cap_nvml gpuwhy_split_cuda
                 gpuwhy_split_nvml fake_nvml fake_driver fake_runtime fake_cupti12 fake_cupti13 fake_c10_cuda
                 fake_xla fake_profiler native_loop_O0 native_loop_O2 fake_pipeline window_edges
                 driver_loop)

add_subdirectory(fuzz)

find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
add_library(test_main OBJECT support/main.cpp)
target_link_libraries(test_main PUBLIC GTest::gtest GTest::gmock rapidcheck)

# One executable for each top folder of src, such as profiler_tests.
add_custom_target(unit_tests)
foreach(part base gpu profiler monitor doctor share bench)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${part}/*_test.cpp)
  add_executable(${part}_tests ${sources})
  target_include_directories(${part}_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_options(${part}_tests PRIVATE -O0 -Wno-sign-compare)
  target_link_libraries(${part}_tests PRIVATE test_main gpuwhy_${part})
  set_target_properties(${part}_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  gpuwhy_precompile(${part}_tests <gmock/gmock.h> <rapidcheck.h>)
  add_dependencies(unit_tests ${part}_tests)
  add_test(NAME ${part} COMMAND ${part}_tests --gtest_brief=1)
endforeach()
target_sources(profiler_tests PRIVATE support/simulation.cpp)
target_link_libraries(profiler_tests PRIVATE gpuwhy_rules gpuwhy_tune)

# These use whichever driver they find, so pytest runs them on the fake one and on a real one.
foreach(program kernel_checks training_steps)
  add_executable(${program} bench/resnet/programs/${program}.cpp)
  target_link_libraries(${program} PRIVATE gpuwhy_bench)
  target_link_options(${program} PRIVATE -Wl,--gc-sections)
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endforeach()
target_link_libraries(kernel_checks PRIVATE GTest::gtest_main)
