pkg_check_modules(EGRESS REQUIRED IMPORTED_TARGET openssl>=3.0 libevent_core>=2.1)
asb_helper(proxy PkgConfig::EGRESS PkgConfig::SECCOMP)

# The parts that touch no socket have unit tests.
if(ASB_TESTS)
    cmake_language(DEFER DIRECTORY ${CMAKE_SOURCE_DIR} CALL target_sources test_egress PRIVATE
                   src/egress/company.c src/egress/credentials.c src/egress/checksum.c
                   src/egress/frames.c src/egress/mask.c)
    cmake_language(DEFER DIRECTORY ${CMAKE_SOURCE_DIR} CALL target_sources test_resolver PRIVATE
                   src/egress/resolver.c)
    # An imported target would not be known up there.
    cmake_language(DEFER DIRECTORY ${CMAKE_SOURCE_DIR} CALL target_link_libraries test_resolver
                   PRIVATE event_core -Wl,--wrap=getaddrinfo)
endif()
