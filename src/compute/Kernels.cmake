# Machine code for each generation that this nvcc knows, and PTX of the newest for later cards.
set(GPUWHY_NVCC ${GPUWHY_CUDA}/bin/nvcc CACHE FILEPATH "For the kernels; CUDA 12's adds Pascal and Volta")
execute_process(COMMAND ${GPUWHY_NVCC} --list-gpu-code OUTPUT_VARIABLE known COMMAND_ERROR_IS_FATAL ANY)
set(targets "")
foreach(generation 60 70 75 80 90 100 110 120)
  if(known MATCHES "sm_${generation}\n")
    list(APPEND targets -gencode=arch=compute_${generation},code=sm_${generation})
    set(newest ${generation})
  endif()
endforeach()

set(folder ${CMAKE_CURRENT_LIST_DIR})
set(fatbin ${PROJECT_BINARY_DIR}/generated/kernels.fatbin)
add_custom_command(
  OUTPUT ${fatbin}
  COMMAND ${GPUWHY_NVCC} -std=c++17 -O3 --fatbin -I${PROJECT_SOURCE_DIR}/src ${targets}
          -gencode=arch=compute_${newest},code=compute_${newest}
          $<$<BOOL:${GPUWHY_WERROR}>:--Werror=all-warnings> -o ${fatbin} ${folder}/kernels.cu
  DEPENDS ${folder}/kernels.cu ${folder}/element_values.hpp ${folder}/elements.hpp
  COMMAND_EXPAND_LISTS)
set_source_files_properties(${folder}/device.cpp PROPERTIES OBJECT_DEPENDS ${fatbin}
                            COMPILE_DEFINITIONS GPUWHY_KERNELS="${fatbin}")
