add_subdirectory(fakes)

# Built with and without optimisation, since inlining and frame pointers change how stacks unwind.
foreach(level 0 2)
  add_executable(native_loop_O${level} e2e/programs/native_loop.cpp)
  target_compile_options(native_loop_O${level} PRIVATE -O${level} -g2)
  target_link_libraries(native_loop_O${level} PRIVATE fake_cuda)
  set_target_properties(native_loop_O${level} PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endforeach()
