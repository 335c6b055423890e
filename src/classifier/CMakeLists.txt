pkg_check_modules(CLASSIFIER REQUIRED IMPORTED_TARGET libutf8proc libzip libcurl)
asb_embed(head ${CMAKE_SOURCE_DIR}/models/minilm-1.head)
asb_helper(classifier PkgConfig::CLASSIFIER PkgConfig::SECCOMP ${CMAKE_DL_LIBS} m)

if(ASB_TESTS)
    cmake_language(DEFER DIRECTORY ${CMAKE_SOURCE_DIR} CALL target_sources text_windows PRIVATE
                   src/classifier/tokenizer.c src/classifier/windows.c)
    cmake_language(DEFER DIRECTORY ${CMAKE_SOURCE_DIR} CALL target_link_libraries text_windows
                   PRIVATE utf8proc)
endif()
