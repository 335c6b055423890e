name: opencode
allow_network: true
network:
  services:
    - {url: "https://opencode.ai", keys: OPENCODE_API_KEY}
    - {url: "https://api.anthropic.com", url_env: ANTHROPIC_BASE_URL, keys: ANTHROPIC_API_KEY}
    - {url: "https://api.openai.com", url_env: OPENAI_BASE_URL, keys: OPENAI_API_KEY}
    - url: https://generativelanguage.googleapis.com
      keys: [GEMINI_API_KEY, GOOGLE_GENERATIVE_AI_API_KEY]
      optional: true
    - {url: "https://openrouter.ai", keys: OPENROUTER_API_KEY, optional: true}

environment:
  OPENCODE_DISABLE_AUTOUPDATE: "1"
  OPENCODE_DISABLE_MODELS_FETCH: "1"
  OPENCODE_DISABLE_LSP_DOWNLOAD: "1"
  OPENCODE_DISABLE_SHARE: "1"

home_files:
  # At each start it would fetch the library that plug-ins are written against.
  .config/opencode/.npmrc: offline=true

kept_homes:
  opencode:
    login:
      .local/share/opencode/auth.json: [opencode, anthropic, openai, google, openrouter]
    project: [.local/state/opencode]
