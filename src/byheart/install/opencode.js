const TOOLS = { bash: "Bash", read: "Read", edit: "Edit", write: "Write", apply_patch: "apply_patch" };

export const Byheart = async ({ client, directory }) => {
  // Set up for both the user and the project, it is loaded twice.
  const loaded = (globalThis[Symbol.for("byheart")] ??= new WeakSet());
  if (loaded.has(client)) return {};
  loaded.add(client);

  const sessions = new Map();

  function sessionOf(id) {
    if (!sessions.has(id)) {
      // A subagent's prompt is not the user's word, so the hook is told which it is.
      const parent = client.session.get({ path: { id } }).then(
        (found) => found.data?.parentID,
        () => undefined,
      );
      sessions.set(id, { parent, held: new Map() });
    }
    return sessions.get(id);
  }

  async function hook(id, hook_event_name, fields) {
    const parent = await sessionOf(id).parent;
    const who = parent ? { session_id: parent, agent_id: id } : { session_id: id };
    return ask({ hook_event_name, cwd: directory, ...who, ...fields });
  }

  // The system prompt is not part of a saved session, so a resumed one starts afresh too.
  function briefingOf(id) {
    return (sessionOf(id).briefing ??= hook(id, "SessionStart", { source: "clear" }));
  }

  function call(tool, { filePath, ...rest } = {}) {
    return { tool_name: TOOLS[tool], tool_input: { file_path: filePath, ...rest } };
  }

  return {
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      const text = sessionID && (await briefingOf(sessionID)).additionalContext;
      if (text) system.push(text);
    },

    "chat.message": async ({ sessionID }, { message, parts }) => {
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
      if (!typed.length) return;
      await briefingOf(sessionID);
      const prompt = typed.map((part) => part.text).join("\n");
      const text = (await hook(sessionID, "UserPromptSubmit", { prompt })).additionalContext;
      const id = `${parts.at(-1).id}m`;
      if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true });
    },

    "tool.execute.before": async ({ sessionID, callID, tool }, { args }) => {
      if (!TOOLS[tool]) return;
      const answer = await hook(sessionID, "PreToolUse", call(tool, args));
      if (answer.permissionDecision === "deny") throw new Error(answer.permissionDecisionReason);
      if (answer.additionalContext) sessionOf(sessionID).held.set(callID, answer.additionalContext);
    },

    "tool.execute.after": async ({ sessionID, callID, tool, args }, result) => {
      if (!TOOLS[tool]) return;
      const status = result.metadata?.exit;
      const [event, outcome] = status
        ? ["PostToolUseFailure", { error: `Exit code ${status}\n${result.output}` }]
        : ["PostToolUse", { tool_response: { stdout: result.output } }];
      const answer = await hook(sessionID, event, { ...call(tool, args), ...outcome });
      const { held } = sessionOf(sessionID);
      for (const text of [held.get(callID), answer.additionalContext]) {
        if (text) result.output += `\n\n${text}`;
      }
      held.delete(callID);
    },

    "experimental.text.complete": async ({ sessionID }, { text }) => {
      sessionOf(sessionID).answer = text;
    },

    event: async ({ event: { type, properties } }) => {
      const session = sessions.get(properties?.sessionID);
      if (type === "session.compacted" && session) session.briefing = undefined;
      if (type === "session.idle" && session?.answer) {
        const last_assistant_message = session.answer;
        session.answer = undefined;
        await hook(properties.sessionID, "Stop", { last_assistant_message });
      }
    },
  };
};
