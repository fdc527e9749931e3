# The runtime is shared, so that the injected libraries can be checked inside programs that have it
# preloaded. scripts/build-sanitized picks the compiler.
if(GPUWHY_SANITIZER STREQUAL address)
  # Functions found with dlsym are called with int in place of their libraries' enums.
  set(flags -fsanitize=address,undefined -fno-sanitize=function -fno-sanitize-recover=all)
  # The fuzzer shares this build.
  add_compile_options(-O1 -gline-tables-only ${flags} -fsanitize=fuzzer-no-link -D_GLIBCXX_ASSERTIONS
                      -fsanitize-ignorelist=${PROJECT_SOURCE_DIR}/tests/fuzz/ignored.txt)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-runtime-dir OUTPUT_VARIABLE runtimes
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  add_link_options(${flags} -shared-libsan -Wl,-rpath,${runtimes})
elseif(GPUWHY_SANITIZER STREQUAL thread)
  add_compile_options(-O1 -g1 -fsanitize=thread)
  add_link_options(-fsanitize=thread)
endif()
