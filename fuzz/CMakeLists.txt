# Each fuzz_PART.c is written as a libFuzzer target. scripts/fuzz links and runs them, and in every
# other build they replay their corpus as tests.
option(ASB_FUZZ "Link the fuzz targets with libFuzzer, which needs clang" OFF)
if(ASB_WITHOUT)
    return()
endif()
if(ASB_FUZZ)
    target_compile_options(core PUBLIC -fsanitize=fuzzer-no-link)
    target_link_options(core INTERFACE -fsanitize=fuzzer-no-link)
endif()

# Small parts share a target, named before the colon. Any other part is a target by itself.
set(joined
    dns:dns,url
    git:git_config,git_index,lines
    glob:glob,patterns
    grant:grant,token,license
    hook:tool_call,args,settings,carryover
    import:import,client_file
    ingest:ingest,proof,backup,route
    mcp:mcp,json,event_stream
    messages:order,errand,parameters,envelope,fleet
    policy:policy,merged_policy,plan
    receipt:receipt,events
    screen:injection,tokenizer,wide_text,verdict
    sign_on:saml,oidc,ticket
    store:store,schema,app_grants,app_log)

# The parsers of helper programs. Not all of their files, since those may share names with others.
set(objects "$<FILTER:$<TARGET_OBJECTS:agent-sandbox-server>,EXCLUDE,/main[.]c>")
foreach(row bundle:tar classifier:labels|tokenizer|windows judge:prompt proxy:frames|mask
            remote:reply)
    string(REGEX REPLACE "(.*):(.*)" "$<TARGET_OBJECTS:agent-sandbox-\\1>,INCLUDE,/(\\2)[.]c" row
           ${row})
    list(APPEND objects "$<FILTER:${row}>")
endforeach()
pkg_check_modules(FUZZED REQUIRED IMPORTED_TARGET jansson libarchive libutf8proc libmicrohttpd
                  sqlite3 libpq jose xmlsec1-openssl)
add_library(fuzzed STATIC EXCLUDE_FROM_ALL harness.c ${objects})
target_link_libraries(fuzzed PUBLIC delivery PkgConfig::FUZZED m)
# Values pass to and from libjose, so its shared Jansson must come before the static one.
target_link_options(fuzzed INTERFACE
                    LINKER:--push-state,--no-as-needed,${pkgcfg_lib_FUZZED_jansson},--pop-state
                    LINKER:--wrap=asb_public_key_verifies,--wrap=time,--wrap=fsync)

file(GLOB parts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} fuzz_*.c)
list(TRANSFORM parts REPLACE "^fuzz_(.*)[.]c$" "\\1")
set(targets ${joined})
foreach(part ${parts})
    add_library(fuzz_${part} OBJECT EXCLUDE_FROM_ALL fuzz_${part}.c)
    target_compile_definitions(fuzz_${part} PRIVATE LLVMFuzzerTestOneInput=fuzz_${part})
    target_link_libraries(fuzz_${part} PRIVATE core PkgConfig::FUZZED)
    if(NOT "${joined};" MATCHES "[:,]${part}[,;]")
        list(APPEND targets ${part}:${part})
    endif()
endforeach()
target_link_options(fuzz_bundle INTERFACE LINKER:--wrap=asb_helper_start,--wrap=asb_process_hold)
target_sources(fuzz_requests PRIVATE stage.c)
target_link_options(fuzz_requests INTERFACE
                    LINKER:--wrap=asb_run_rehearse,--wrap=asb_run_command,--wrap=asb_mandate_fork
                    LINKER:--wrap=stat,--wrap=lstat,--wrap=readlink,--wrap=access
                    LINKER:--wrap=asb_each_entry)
target_link_options(fuzz_saml INTERFACE LINKER:--wrap=asb_xml_verify)

# Links the parts of each TARGET:PART,PART... that follows `main`.
function(asb_fuzz_program name main)
    add_executable(${name} EXCLUDE_FROM_ALL ${main} parts.c)
    set(rows "")
    foreach(row ${ARGN})
        string(REGEX REPLACE "[:,]" ";" row ${row})
        list(POP_FRONT row target)
        foreach(part ${row})
            string(APPEND rows "PART(${target}, ${part})\n")
            target_link_libraries(${name} PRIVATE fuzz_${part})
        endforeach()
    endforeach()
    file(GENERATE OUTPUT ${name}.parts/parts.inc CONTENT "${rows}")
    target_include_directories(${name} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}.parts)
    target_link_libraries(${name} PRIVATE fuzzed)
endfunction()

enable_testing()
asb_fuzz_program(replay_corpus replay.c ${targets})
set(test_programs ${test_programs} replay_corpus PARENT_SCOPE)
foreach(row ${targets})
    string(REGEX REPLACE ":.*" "" target ${row})
    add_test(NAME corpus_${target} COMMAND replay_corpus ${target}
             WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/corpus)
    if(ASB_FUZZ)
        asb_fuzz_program(fuzzer_${target} fuzzer.c ${row})
        target_link_options(fuzzer_${target} PRIVATE -fsanitize=fuzzer)
    endif()
endforeach()
add_library(fuzzer_entry OBJECT fuzzer.c) # so that it compiles without clang too
target_link_libraries(fuzzer_entry PRIVATE core)
