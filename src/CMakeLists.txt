gpuwhy_folder(base)
target_compile_definitions(gpuwhy_base PUBLIC FMT_HEADER_ONLY RAPIDJSON_HAS_STDSTRING=1
                           GPUWHY_VERSION="${PROJECT_VERSION}")
gpuwhy_folder(format DEPENDS base USES dep_zstd)
gpuwhy_folder(launch DEPENDS base)
gpuwhy_folder(nvidia DEPENDS base USES dep_cuda_headers Threads::Threads)
gpuwhy_folder(symbols DEPENDS format USES dep_libdw)
gpuwhy_folder(profile DEPENDS format launch nvidia symbols USES Threads::Threads)
gpuwhy_folder(trace DEPENDS format)
gpuwhy_folder(import DEPENDS trace USES dep_zlib dep_sqlite Threads::Threads)
target_compile_definitions(gpuwhy_import PRIVATE
                           $<$<STREQUAL:${CMAKE_SYSTEM_PROCESSOR},x86_64>:RAPIDJSON_SSE2>)
gpuwhy_folder(analysis DEPENDS trace nvidia)
# Parsing is many small functions that are worth inlining.
target_compile_options(gpuwhy_import PRIVATE $<$<CONFIG:Release>:-O3 -fno-semantic-interposition>)
gpuwhy_folder(render DEPENDS analysis USES dep_zlib)
include(render/html/Embed.cmake)
gpuwhy_folder(monitor DEPENDS format nvidia)
gpuwhy_folder(top DEPENDS monitor USES dep_ncurses)
gpuwhy_folder(serve DEPENDS monitor USES dep_httplib)
gpuwhy_folder(cli DEPENDS profile import render top serve)

add_executable(gpuwhy main.cpp)
target_link_libraries(gpuwhy PRIVATE gpuwhy_cli)
gpuwhy_self_contained(gpuwhy)

add_subdirectory(inject/recorder)
add_dependencies(gpuwhy gpuwhy_recorder)
