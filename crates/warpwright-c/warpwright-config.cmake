include("${CMAKE_CURRENT_LIST_DIR}/warpwright-targets.cmake")
