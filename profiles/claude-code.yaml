name: claude-code
allow_network: true
network:
  services:
    - url: https://api.anthropic.com
      url_env: ANTHROPIC_BASE_URL
      keys: [ANTHROPIC_API_KEY, ANTHROPIC_AUTH_TOKEN, CLAUDE_CODE_OAUTH_TOKEN]
    - url: https://platform.claude.com # issues and renews a subscription's tokens

environment:
  CLAUDE_CONFIG_DIR: ${HOME}/.claude
  CLAUDE_CODE_TMPDIR: ${TMPDIR}
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"
  CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: "1"
  DISABLE_AUTOUPDATER: "1"
  DISABLE_INSTALLATION_CHECKS: "1"
  # An account's connectors would act outside the policy.
  ENABLE_CLAUDEAI_MCP_SERVERS: "false"

home_files:
  # Its first-run check insists on the usual API, even behind a gateway. /login still works.
  .claude/.claude.json: '{"hasCompletedOnboarding": true}'

kept_homes:
  claude-code:
    login:
      .claude/.credentials.json: [claudeAiOauth]
      .claude/.claude.json: [oauthAccount, primaryApiKey, customApiKeyResponses]
    project:
      - .claude/.claude.json
      - .claude/settings.json
      - .claude/CLAUDE.md
      - .claude/history.jsonl
      - .claude/projects
      - .claude/plans
