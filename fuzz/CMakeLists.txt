# The targets always compile, so that they cannot rot. To link and run them:
#   CC=clang make BUILD=build-fuzz CMAKE_FLAGS='-DASB_FUZZ=ON -DASB_SANITIZE=ON'
option(ASB_FUZZ "Link fuzz/fuzz_*.c with libFuzzer, which needs clang" OFF)
if(ASB_FUZZ)
    target_compile_options(core PRIVATE -fsanitize=fuzzer-no-link)
    target_link_options(core INTERFACE -fsanitize=fuzzer-no-link)
endif()

file(GLOB fuzzers CONFIGURE_DEPENDS fuzz_*.c)
foreach(source ${fuzzers})
    get_filename_component(name ${source} NAME_WE)
    if(ASB_FUZZ)
        add_executable(${name} ${source})
        target_link_options(${name} PRIVATE -fsanitize=fuzzer)
    else()
        add_library(${name} OBJECT ${source})
    endif()
    target_link_libraries(${name} PRIVATE core)
endforeach()
