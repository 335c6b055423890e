pkg_check_modules(REMOTE REQUIRED IMPORTED_TARGET libcurl)
asb_helper(remote PkgConfig::REMOTE PkgConfig::SECCOMP)
