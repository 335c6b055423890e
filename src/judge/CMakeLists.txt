pkg_check_modules(JUDGE REQUIRED IMPORTED_TARGET libcurl)
asb_helper(judge PkgConfig::JUDGE)
