# One static library per folder. A folder's headers are reachable only through an include path of
# its own, so including a folder that is not named in DEPENDS fails to compile.
function(gpuwhy_folder name)
  cmake_parse_arguments(ARG "" "" "DEPENDS;USES" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${name}/*.cpp)
  set(include_root ${PROJECT_BINARY_DIR}/include/${name})
  file(MAKE_DIRECTORY ${include_root})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/src/${name} ${include_root}/${name} SYMBOLIC)
  list(TRANSFORM ARG_DEPENDS PREPEND gpuwhy_)
  add_library(gpuwhy_${name} STATIC ${sources})
  target_include_directories(gpuwhy_${name} PUBLIC ${include_root})
  target_link_libraries(gpuwhy_${name} PUBLIC ${ARG_DEPENDS} PRIVATE ${ARG_USES})
endfunction()

# Lets the target include FILE.inc, which is the file's text as a string literal.
function(gpuwhy_embed target file)
  cmake_path(GET file FILENAME name)
  file(READ ${file} text)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/${name}.inc CONTENT "R\"file(@text@)file\"" @ONLY)
  target_include_directories(${target} PRIVATE ${PROJECT_BINARY_DIR}/generated)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
endfunction()

# Links a shipped binary so that it loads on glibc 2.34 with no other library installed.
function(gpuwhy_self_contained target)
  if(GPUWHY_SANITIZER)
    return()
  endif()
  target_sources(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src/compat/old_glibc.cpp)
  target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc -Wl,--gc-sections
                      -Wl,--exclude-libs,ALL -Wl,--as-needed -Wl,-z,defs)
endfunction()
