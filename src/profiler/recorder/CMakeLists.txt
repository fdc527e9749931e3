# gpuwhy uses these too, to sample a process from outside.
file(GLOB shared CONFIGURE_DEPENDS capture_windows.cpp journal.cpp own_threads.cpp phase_watch.cpp
     stacks/python_*.cpp stacks/thread_probe.cpp)
add_library(gpuwhy_stacks STATIC ${shared})
target_link_libraries(gpuwhy_stacks PUBLIC gpuwhy_format)
gpuwhy_precompile(gpuwhy_stacks)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM sources ${shared})
add_library(gpuwhy_recorder MODULE ${sources})
target_link_libraries(gpuwhy_recorder PRIVATE gpuwhy_stacks gpuwhy_gpu)
target_compile_definitions(gpuwhy_recorder PRIVATE NVTX_NO_IMPL)
# nodelete: our threads and callbacks must outlive a dlclose by the driver or by NVTX.
target_link_options(gpuwhy_recorder PRIVATE -Wl,-z,nodelete -Wl,-z,now
                    -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(gpuwhy_recorder PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/gpuwhy)
gpuwhy_self_contained(gpuwhy_recorder)
gpuwhy_precompile(gpuwhy_recorder)
add_dependencies(gpuwhy gpuwhy_recorder)
