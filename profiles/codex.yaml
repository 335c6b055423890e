name: codex
allow_network: true
network:
  services:
    - url: https://api.openai.com
      url_env: OPENAI_BASE_URL
      keys: [OPENAI_API_KEY, CODEX_API_KEY]
    # A subscription's login, and its API.
    - url: https://auth.openai.com
    - url: https://chatgpt.com
  # It looks for announcements there, and no setting stops it.
  quiet_domains: [raw.githubusercontent.com]

environment:
  CODEX_HOME: ${HOME}/.codex
  CODEX_CA_CERTIFICATE: ${SSL_CERT_FILE}

home_files:
  .codex/config.toml:
    - openai_base_url = "${OPENAI_BASE_URL}"
    # Its own sandbox needs bubblewrap, which cannot start in ours.
    - sandbox_mode = "danger-full-access"
    - cli_auth_credentials_store = "file"
    - check_for_update_on_startup = false
    - analytics.enabled = false
    - feedback.enabled = false
    - features.plugins = false
    - features.apps = false
    - features.daemon_auto_start = false
  # Codex reads no OPENAI_API_KEY by itself.
  .codex/auth.json: '{"OPENAI_API_KEY": "${OPENAI_API_KEY}"}'

kept_homes:
  codex:
    login:
      .codex/auth.json: [auth_mode, OPENAI_API_KEY, tokens, last_refresh]
    project: [.codex/config.toml, .codex/AGENTS.md, .codex/history.jsonl, .codex/sessions]
