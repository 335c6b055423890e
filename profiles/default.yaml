# Every policy inherits from this one. Within a list, the last entry that matches decides.
name: default
version: "1"
mode: enforce
fail_on: high
command_scope: entry
reads: watched
redact_secrets: true
allow_network: false
require_human_approval: false
approvals_required: 1
approval_timeout_seconds: 300

allowed_commands: ["*"]
allowed_tools: ["*"]
allowed_paths_read: ["**"]
allowed_paths_write: ["**"]

# What `allow_network: true` alone gives: any public host.
network: {allowed_domains: ["*"], allowed_ports: ["*"]}
packages: {npm: ["*"], pypi: ["*"]}
identity: {require_principal: false, require_grant: false}

denied_paths:
  - .env
  - "!.env/" # a virtualenv
  - .env.*
  - "!.env*.example"
  - "!.env*.sample"
  - "!.env*.template"
  - "!.env*.dist"
  - "!.env.example.*"
  - "!.env.sample.*"
  - "!.env.template.*"

  # Private keys.
  - "*.pem"
  - "!cert.pem"
  - "!*[-_.]cert.pem"
  - "!cacert.pem"
  - "!ca.pem"
  - "!*ca-bundle.pem"
  - "!ca-certificates.pem"
  - "!chain.pem"
  - "!fullchain.pem"
  - "!*.crt.pem"
  - "!*[-_.]pub.pem"
  - "!public.pem"
  - "!*[-_.]public.pem"
  - "*.key"
  - "!*.key/"
  - "!public.key"
  - "*.p12"
  - "*.pfx"
  - "*.p8"
  - "*.ppk"
  - "*.jks"
  - "*.grant" # holds its holder's key
  - id_rsa
  - id_dsa
  - id_ecdsa
  - id_ecdsa_sk
  - id_ed25519
  - id_ed25519_sk
  - ssh_host_*_key

  # Packages carry test keys and their authors' settings, and a branch may have any name.
  - &not_the_users_own
    - "!**/node_modules/**"
    - "!**/bower_components/**"
    - "!**/.pnpm-store/**"
    - "!**/.yarn/unplugged/**"
    - "!**/site-packages/**"
    - "!**/dist-packages/**"
    - "!**/vendor/**"
    - "!**/.cargo/registry/**"
    - "!**/.cargo/git/**"
    - "!**/pkg/mod/**"
    - "!**/_deps/**"
    - "!**/*.git/refs/**"
    - "!**/*.git/logs/**"

protected_paths:
  # Continuous integration.
  - "**/.github/workflows/**"
  - "**/.github/actions/**"
  - "**/.forgejo/workflows/**"
  - "**/.gitea/workflows/**"
  - "**/.circleci/**"
  - "**/.buildkite/**"
  - .gitlab-ci.yml
  - .travis.yml
  - azure-pipelines.yml
  - bitbucket-pipelines.yml
  - Jenkinsfile

  # Run by a shell on entering the folder, or at its start.
  - .envrc
  - mise.toml
  - .mise.toml
  - mise.local.toml
  - .profile
  - .bashrc
  - .bash_profile
  - .zshrc
  - .zshenv
  - .zprofile

  # Agents.
  - "**/.claude/**"
  - "**/.codex/**"
  - "**/.gemini/**"
  - "**/.cursor/**"
  - "**/.opencode/**"
  - "**/.agents/**"
  - .claude.json
  - .mcp.json
  - opencode.json
  - opencode.jsonc
  - .aider.conf.yml

  # Editors.
  - "**/.vscode/**"
  - "**/.idea/**"
  - "**/.zed/**"
  - "**/.devcontainer/**"
  - .devcontainer.json
  - "*.code-workspace"
  - .exrc
  - .nvim.lua
  - .dir-locals.el

  # Package managers' settings, which can name programs to run.
  - .npmrc
  - .yarnrc
  - .yarnrc.yml
  - "**/.yarn/plugins/**"
  - "**/.yarn/releases/**"
  - .pnpmfile.cjs
  - bunfig.toml
  - "**/.cargo/config"
  - "**/.cargo/config.toml"

  # Hook managers, and git's files in the work tree.
  - "**/.husky/**"
  - "**/.githooks/**"
  - .pre-commit-config.yaml
  - lefthook*.y*ml
  - .lefthook*.y*ml
  - .gitconfig
  - .gitmodules

  - *not_the_users_own

  # A submodule's name may hold slashes, so its folder lies at any depth.
  - "**/*.git/modules/*/**/config"
  - "!**/*.git/modules/*/**/config/"
  - "**/*.git/modules/*/**/config.worktree"
  - "**/*.git/modules/*/**/commondir"
  - "**/*.git/modules/*/**/hooks/**"
  - "!**/*.git/modules/*/**/hooks/*.sample"
  - "!**/*.git/modules/*/**/refs/heads/**"
  - "!**/*.git/modules/*/**/refs/remotes/**"
  - "!**/*.git/modules/*/**/refs/tags/**"

  # Repositories come last, so that no exception above gives one a place to hide. A .git file or
  # link would point git at another one.
  - .git
  - "!.git/"
  - "**/*.git/config"
  - "**/*.git/config.worktree"
  - "**/*.git/commondir"
  - "**/*.git/hooks/**"
  - "!**/*.git/hooks/*.sample"
  - "**/*.git/worktrees/*/config"
  - "**/*.git/worktrees/*/config.worktree"
  - "**/*.git/worktrees/*/commondir"
  - "**/*.git/worktrees/*/gitdir"
  - "**/*.git/worktrees/*/hooks/**"
