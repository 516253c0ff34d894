cmake_minimum_required(VERSION 3.24)
set(CMAKE_CUDA_ARCHITECTURES native)
project(filters LANGUAGES CXX CUDA)
find_package(CUDAToolkit REQUIRED)

add_library(weights STATIC weights.cu)
add_library(smooth SHARED smooth.cu)
set_target_properties(weights smooth PROPERTIES CUDA_SEPARABLE_COMPILATION ON POSITION_INDEPENDENT_CODE ON)
target_link_libraries(smooth PRIVATE weights)

add_executable(test_smooth test_smooth.cpp)
target_link_libraries(test_smooth smooth CUDA::cudart)

enable_testing()
add_test(NAME first COMMAND test_smooth)
add_test(NAME second COMMAND test_smooth)
