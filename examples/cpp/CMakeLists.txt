# cmake -S examples/cpp -B build/examples -DCMAKE_PREFIX_PATH=<where Warpwright is installed>
cmake_minimum_required(VERSION 3.21)
project(warpwright_examples CXX)

find_package(warpwright 0.1 REQUIRED)

foreach(example max_pool regression color sum)
    add_executable(${example} ${example}.cpp)
    target_link_libraries(${example} PRIVATE warpwright::warpwright)
endforeach()

include(CheckLanguage)
check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
    enable_language(CUDA)
    add_executable(between_kernels between_kernels.cu)
    target_link_libraries(between_kernels PRIVATE warpwright::warpwright)
else()
    message(STATUS "No CUDA compiler, so between_kernels is left out")
endif()
