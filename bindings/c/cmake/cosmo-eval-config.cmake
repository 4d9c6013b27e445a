# find_package(cosmo-eval) gives the targets cosmo-eval::static,
# cosmo-eval::shared and cosmo-eval::helper, and cosmo_eval_copy_helper().

if(TARGET cosmo-eval::static)
  return()
endif()

get_filename_component(_cosmo_eval_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

add_library(cosmo-eval::static STATIC IMPORTED)
set_target_properties(cosmo-eval::static PROPERTIES
  IMPORTED_LOCATION "${_cosmo_eval_prefix}/lib/libcosmo_eval.a"
  INTERFACE_INCLUDE_DIRECTORIES "${_cosmo_eval_prefix}/include"
  INTERFACE_LINK_LIBRARIES "pthread;dl;m")

add_library(cosmo-eval::shared SHARED IMPORTED)
set_target_properties(cosmo-eval::shared PROPERTIES
  IMPORTED_LOCATION "${_cosmo_eval_prefix}/lib/libcosmo_eval.so"
  IMPORTED_SONAME libcosmo_eval.so
  INTERFACE_INCLUDE_DIRECTORIES "${_cosmo_eval_prefix}/include")

add_executable(cosmo-eval::helper IMPORTED)
set_target_properties(cosmo-eval::helper PROPERTIES
  IMPORTED_LOCATION "${_cosmo_eval_prefix}/bin/cosmo-eval")

unset(_cosmo_eval_prefix)

# A program that links the static library looks for the helper beside itself.
function(cosmo_eval_copy_helper program)
  add_custom_command(TARGET "${program}" POST_BUILD
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different
            "$<TARGET_FILE:cosmo-eval::helper>" "$<TARGET_FILE_DIR:${program}>"
    VERBATIM)
endfunction()
