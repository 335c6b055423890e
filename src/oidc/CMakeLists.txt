pkg_check_modules(OIDC REQUIRED IMPORTED_TARGET jose>=11 libcurl)
asb_helper(oidc PkgConfig::OIDC)

# Values pass to and from libjose, so its shared Jansson must come before the static one: each copy
# would hash the keys of an object differently.
target_link_options(agent-sandbox-oidc PRIVATE
                    LINKER:--push-state,--no-as-needed,${pkgcfg_lib_OIDC_jansson},--pop-state)
