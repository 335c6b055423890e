extends: gemini
