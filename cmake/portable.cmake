# The program with only the verbs that need no Linux. Of the archive, it takes what they use.
set(sources src/run/survey.c src/run/toolchains.c src/screen/wide_text.c src/base/portable/posix.c
            src/base/portable/lock.c)
foreach(folder base crypto wire scan shell policy git authority decide ledger report workspace verify
               evidence reach)
    file(GLOB found CONFIGURE_DEPENDS src/${folder}/*.c)
    list(APPEND sources ${found})
endforeach()
list(FILTER sources EXCLUDE REGEX "/base/(cores|helper|lock|packet|parallel|process|seclude|shared|thread)\\.c$")
list(FILTER sources EXCLUDE REGEX "/workspace/(diff|history|originals|past|plan|saved|undo).*\\.c$")
asb_core(${sources})
target_compile_options(core PUBLIC "SHELL:-include base/portable/posix.h")

set(verbs main options print batch filter completion manual inspect redact verify portable/verbs
          evidence_verify policy_check policy_context policy_export policy_import policy_schema policy_show)
list(TRANSFORM verbs REPLACE "(.+)" "src/cli/\\1.c")
add_executable(agent-sandbox ${verbs})
target_link_libraries(agent-sandbox PRIVATE core)
install(TARGETS agent-sandbox)
include(cmake/install.cmake)
