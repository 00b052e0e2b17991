# The CMake package. It is installed under the prefix of the `dmabench` command, so
# find_package(dmabench) finds it wherever that command is on the PATH.
#
#   dmabench::headers                            an interface target, for dmabench.h and trace_log.h
#   dmabench_add_test(TARGET SYMBOL [WORD...])   adds `dmabench check` of an engine to CTest

get_filename_component(dmabench_EXECUTABLE "${CMAKE_CURRENT_LIST_DIR}/../../../bin/dmabench" ABSOLUTE)
execute_process(
  COMMAND "${dmabench_EXECUTABLE}" include-dir
  OUTPUT_VARIABLE dmabench_INCLUDE_DIR OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT EXISTS "${dmabench_INCLUDE_DIR}/dmabench.h")
  set(dmabench_FOUND FALSE)
  set(dmabench_NOT_FOUND_MESSAGE "`${dmabench_EXECUTABLE} include-dir` does not work")
  return()
endif()

if(NOT TARGET dmabench::headers)
  add_library(dmabench::headers INTERFACE IMPORTED)
  set_target_properties(dmabench::headers PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${dmabench_INCLUDE_DIR}")
endif()
# For the function, which may be called from any folder of the project.
set_property(GLOBAL PROPERTY dmabench_EXECUTABLE "${dmabench_EXECUTABLE}")
set_property(GLOBAL PROPERTY dmabench_INCLUDE_DIR "${dmabench_INCLUDE_DIR}")

# The test is called dmabench.SYMBOL, unless `NAME name` is among the words. The other words go to
# `dmabench check`. Results call the engine TARGET:SYMBOL, the same in every build folder.
function(dmabench_add_test target symbol)
  cmake_parse_arguments(PARSE_ARGV 2 given "" NAME "")
  if(NOT given_NAME)
    set(given_NAME "dmabench.${symbol}")
  endif()
  get_target_property(type ${target} TYPE)
  if(NOT type MATCHES "^(SHARED|MODULE)_LIBRARY$")
    message(FATAL_ERROR "dmabench_add_test: ${target} must be a SHARED or MODULE library")
  endif()
  get_property(executable GLOBAL PROPERTY dmabench_EXECUTABLE)
  get_property(headers GLOBAL PROPERTY dmabench_INCLUDE_DIR)
  get_target_property(is_imported ${target} IMPORTED)
  if(NOT is_imported)
    target_include_directories(${target} SYSTEM PRIVATE "${headers}")
  endif()
  add_test(
    NAME "${given_NAME}"
    COMMAND "${executable}" check --path "${target}:${symbol}=$<TARGET_FILE:${target}>:${symbol}"
            ${given_UNPARSED_ARGUMENTS}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
endfunction()
