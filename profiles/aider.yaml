name: aider
allow_network: true
network:
  services:
    - url: https://api.anthropic.com
      url_env: [ANTHROPIC_API_BASE, ANTHROPIC_BASE_URL]
      keys: ANTHROPIC_API_KEY
      optional: true
    - url: https://api.openai.com
      url_env: [OPENAI_BASE_URL, OPENAI_API_BASE]
      keys: OPENAI_API_KEY
      optional: true
    - {url: "https://generativelanguage.googleapis.com", keys: GEMINI_API_KEY, optional: true}
    - {url: "https://openrouter.ai", keys: OPENROUTER_API_KEY, optional: true}
    - {url: "https://api.deepseek.com", keys: DEEPSEEK_API_KEY, optional: true}

environment:
  AIDER_CHECK_UPDATE: "false"
  AIDER_SHOW_RELEASE_NOTES: "false"
  AIDER_ANALYTICS: "false"
  LITELLM_LOCAL_MODEL_COST_MAP: "True"

home_files:
  # A fresh list of models, though empty, spares the download; litellm has its own.
  .aider/caches/model_prices_and_context_window.json: '{"none": {}}'
