#!/bin/sh
# Claude Code would run both this hook and the one that `byheart install` wrote, so this gives way.
grep -Eqs 'byheart(\.exe)? hook claude-code' \
  "${CLAUDE_CONFIG_DIR:-$HOME/.claude}/settings.json" \
  "$CLAUDE_PROJECT_DIR/.claude/settings.json" \
  "$CLAUDE_PROJECT_DIR/.claude/settings.local.json" && exit 0
PATH="$HOME/.byheart/bin:$PATH" byheart hook claude-code 2>/dev/null || true
