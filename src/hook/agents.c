#include "hook/agents.h"

#include "base/path.h"

#include <stdlib.h>
#include <strings.h>

static const struct asb_agent agents[ASB_AGENT_COUNT] = {
    {
        ASB_AGENT_CLAUDE,
        "claude-code",
        {"SessionStart", "PreToolUse", "PostToolUse", "PostToolUseFailure", "SessionEnd"},
        "CLAUDE_PROJECT_DIR",
        ".claude",
        "CLAUDE_CONFIG_DIR",
        .settings = {"settings.json", "settings.local.json"},
        .notes = "plans",
        .timeout_scale = 1,
        .advice = "Type /hooks in Claude Code to see them.",
    },
    {
        ASB_AGENT_CODEX,
        "codex",
        {"SessionStart", "PreToolUse", "PostToolUse", NULL, "SessionEnd"},
        NULL,
        ".codex",
        "CODEX_HOME",
        .settings = {"hooks.json", "config.toml", ".env"},
        .timeout_scale = 1,
        .advice = "Codex skips them until you trust them: start it in the project, trust the "
                  "project if it asks, and type /hooks.",
    },
    {
        ASB_AGENT_GEMINI,
        "gemini",
        {"SessionStart", "BeforeTool", "AfterTool", NULL, "SessionEnd"},
        "GEMINI_PROJECT_DIR",
        ".gemini",
        "GEMINI_CLI_HOME",
        .nests = true,
        .settings = {"settings.json", "trustedFolders.json", ".env"},
        .notes = "tmp",
        .comments = true,
        .timeout_scale = 1000,
        .advice = "Restart Gemini CLI. It runs hooks only in a folder that you trust; type /hooks "
                  "to see them.",
    },
    {
        ASB_AGENT_CURSOR,
        "cursor",
        {"sessionStart", "preToolUse", "postToolUse", NULL, "sessionEnd"},
        "CURSOR_PROJECT_DIR",
        ".cursor",
        .settings = {"hooks.json"},
        .notes = "projects",
        .comments = true,
        .timeout_scale = 1,
        .advice = "Cursor runs them in a workspace that you trust. It also runs Claude Code's "
                  "hooks, so with both installed each call counts twice.",
    },
};

const struct asb_agent *asb_agent(enum asb_agent_id id)
{
    return &agents[id];
}

const struct asb_agent *asb_agent_find(const char *name)
{
    for (size_t i = 0; i < ASB_COUNT(agents); i++)
        if (strcasecmp(name, agents[i].name) == 0)
            return &agents[i];
    return NULL;
}

int asb_agent_user_folder(const struct asb_agent *agent, const char *home, char path[PATH_MAX])
{
    const char *moved = agent->home_variable ? getenv(agent->home_variable) : NULL;

    if (!moved || moved[0] != '/')
        return asb_path_join(path, home, agent->folder);
    return agent->nests ? asb_path_join(path, moved, agent->folder)
                        : asb_path_join(path, "/", moved);
}
