name: gemini
allow_network: true
network:
  services:
    - url: https://generativelanguage.googleapis.com
      url_env: GOOGLE_GEMINI_BASE_URL
      keys: [GEMINI_API_KEY, GOOGLE_API_KEY]
    # A Google login, and its API.
    - url: https://oauth2.googleapis.com
    - url: https://cloudcode-pa.googleapis.com

environment:
  GEMINI_CLI_HOME: ${HOME}
  # Its own sandbox is a container, which cannot start in ours.
  GEMINI_SANDBOX: "false"
  NO_BROWSER: "true"

home_files:
  .gemini/settings.json:
    - '{"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},'
    - ' "privacy": {"usageStatisticsEnabled": false},'
    - ' "advanced": {"ignoreLocalEnv": true}}'

kept_homes:
  gemini:
    login:
      .gemini/oauth_creds.json:
        [access_token, refresh_token, id_token, token_type, scope, expiry_date]
      .gemini/settings.json: [security.auth.selectedType]
    project:
      - .gemini/settings.json
      - .gemini/trustedFolders.json
      - .gemini/projects.json
      - .gemini/GEMINI.md
      - .gemini/tmp
