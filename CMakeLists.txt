# Builds and installs the C library. Cargo compiles it; see docs/c.md.
cmake_minimum_required(VERSION 3.21)

file(STRINGS Cargo.toml version_line REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(warpwright VERSION ${version} LANGUAGES C
        DESCRIPTION "Image kernels that give the same bits on CPU and GPU")

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

find_program(WARPWRIGHT_CARGO cargo PATHS "$ENV{HOME}/.cargo/bin" REQUIRED)
set(WARPWRIGHT_CARGO_PROFILE release CACHE STRING "release, whatever the build type, or dev")
set(WARPWRIGHT_CARGO_PACKAGES --package=warpwright-c CACHE STRING "--workspace shares the build of Cargo's tests")
set(WARPWRIGHT_CARGO_TARGET_DIR "${PROJECT_BINARY_DIR}/cargo" CACHE PATH "Where Cargo builds")
option(WARPWRIGHT_INSTALL "Install the libraries, the headers and the package files" ${PROJECT_IS_TOP_LEVEL})

set(crate "${PROJECT_SOURCE_DIR}/crates/warpwright-c")
string(REGEX REPLACE "^dev$" debug profile_folder "${WARPWRIGHT_CARGO_PROFILE}")
set(archive "${WARPWRIGHT_CARGO_TARGET_DIR}/${profile_folder}/libwarpwright_c.a")
set(object "${PROJECT_BINARY_DIR}/warpwright.o")
# What Rust's standard library needs on Linux.
set(system_libraries dl m pthread rt util)

add_custom_target(warpwright_cargo
    COMMAND "${WARPWRIGHT_CARGO}" build --locked --lib ${WARPWRIGHT_CARGO_PACKAGES}
            --profile ${WARPWRIGHT_CARGO_PROFILE} --target-dir "${WARPWRIGHT_CARGO_TARGET_DIR}"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    BYPRODUCTS "${archive}"
    USES_TERMINAL VERBATIM)

# Both libraries hold one object in which only the header's functions are global, so that Rust's own symbols can
# meet no other library's.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${crate}/include/warpwright.h")
file(READ "${crate}/include/warpwright.h" header)
string(REGEX MATCHALL "ww_[a-z_]+\\(" functions "${header}")
list(TRANSFORM functions REPLACE "(.+)\\(" "--require-defined=\\1" OUTPUT_VARIABLE roots)
add_custom_command(OUTPUT "${object}"
    COMMAND "${CMAKE_LINKER}" -r --force-group-allocation --gc-sections --strip-debug ${roots}
            "${archive}" -o "${object}.whole"
    COMMAND "${CMAKE_OBJCOPY}" --wildcard --keep-global-symbol=ww_* --remove-section=.llvmbc
            --remove-section=.llvmcmd "${object}.whole" "${object}"
    DEPENDS warpwright_cargo "${archive}"
    VERBATIM)
# Two targets that named only the file would each run its command.
add_custom_target(warpwright_object DEPENDS "${object}")

add_library(warpwright SHARED "${object}")
add_library(warpwright_static STATIC "${object}")
foreach(library warpwright warpwright_static)
    add_library(warpwright::${library} ALIAS ${library})
    add_dependencies(${library} warpwright_object)
    set_target_properties(${library} PROPERTIES OUTPUT_NAME warpwright LINKER_LANGUAGE C)
    target_include_directories(${library} INTERFACE
        "$<BUILD_INTERFACE:${crate}/include>" "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
    target_compile_features(${library} INTERFACE cxx_std_17)
    target_link_libraries(${library} PRIVATE ${system_libraries})
endforeach()
set_target_properties(warpwright PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
# The library's threads outlive its calls, so dlclose must leave its code in place.
target_link_options(warpwright PRIVATE LINKER:--no-undefined LINKER:--as-needed LINKER:-z,nodelete)

if(WARPWRIGHT_INSTALL)
    set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/warpwright")
    install(TARGETS warpwright warpwright_static EXPORT warpwright)
    install(DIRECTORY "${crate}/include/" TYPE INCLUDE)
    install(EXPORT warpwright NAMESPACE warpwright:: FILE warpwright-targets.cmake DESTINATION "${package_folder}")
    write_basic_package_version_file(warpwright-config-version.cmake COMPATIBILITY SameMajorVersion)
    install(FILES "${crate}/warpwright-config.cmake" "${PROJECT_BINARY_DIR}/warpwright-config-version.cmake"
            DESTINATION "${package_folder}")

    # Relative to the file itself, since `cmake --install --prefix` may choose the prefix later.
    file(RELATIVE_PATH headers_from_pkgconfig
         "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
    list(JOIN system_libraries " -l" private_libraries)
    configure_file("${crate}/warpwright.pc.in" warpwright.pc @ONLY)
    install(FILES "${PROJECT_BINARY_DIR}/warpwright.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endif()
