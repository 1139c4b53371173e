const TOOLS = { run_commands: "Bash", read_files: "Read", editor: "Edit", apply_patch: "apply_patch" };
const WAIT_MS = 2500; // Cline gives up on a plugin after 3 seconds

let cwd = process.cwd();
let sessionId;
const agents = new Map();

function agentOf({ agentId }) {
  if (!agents.has(agentId)) agents.set(agentId, { texts: [], skipped: new Set() });
  return agents.get(agentId);
}

async function hook(snapshot, hook_event_name, fields) {
  const session_id = sessionId ?? snapshot.conversationId;
  const agent_id = snapshot.parentAgentId ? snapshot.agentId : undefined;
  const answer = await ask({ hook_event_name, cwd, session_id, agent_id, ...fields });
  const text = answer.permissionDecisionReason ?? answer.additionalContext;
  if (text) agentOf(snapshot).texts.push(text);
  return answer.permissionDecision === "deny";
}

/** Waits for the work in time for Cline. Text that comes later goes out with the next answer. */
async function reply(snapshot, work) {
  let timer;
  const late = new Promise((resolve) => (timer = setTimeout(resolve, WAIT_MS)));
  const isStopped = await Promise.race([work, late]);
  clearTimeout(timer);
  const text = agentOf(snapshot).texts.splice(0).join("\n");
  if (isStopped) return { skip: true, reason: text };
  return text ? { appendContext: text } : undefined;
}

function typedText({ messages }) {
  const last = messages.at(-1);
  if (last?.role !== "user" || last.metadata?.displayRole === "system") return "";
  const text = last.content.map((part) => (part.type === "text" ? part.text : "")).join("\n");
  return text.replace(/<user_input[^>]*>([^]*)<\/user_input>/, "$1");
}

function call(name, input) {
  const tool_name = TOOLS[name];
  if (tool_name !== "Bash") return { tool_name, tool_input: input };
  const commands = [input.commands ?? input.command ?? input].flat();
  const words = (each) => (each.command ? [each.command, ...(each.args ?? [])].join(" ") : each);
  return { tool_name, tool_input: { command: commands.map(words).join("\n") } };
}

async function start(snapshot) {
  const agent = agentOf(snapshot);
  await (agent.started ??= hook(snapshot, snapshot.parentAgentId ? "SubagentStart" : "SessionStart"));
  const prompt = typedText(snapshot);
  if (prompt) await hook(snapshot, "UserPromptSubmit", { prompt });
}

export default {
  name: "byheart",
  manifest: { capabilities: ["hooks"] },

  setup(_, context) {
    cwd = context.cwd ?? context.workspaceInfo?.rootPath ?? cwd;
    sessionId = context.session?.sessionId;
  },

  hooks: {
    beforeRun: ({ snapshot }) => reply(snapshot, start(snapshot)),

    async beforeTool({ snapshot, toolCall: { toolName, toolCallId }, input }) {
      if (!TOOLS[toolName]) return undefined;
      const answer = await reply(snapshot, hook(snapshot, "PreToolUse", call(toolName, input)));
      if (answer?.skip) agentOf(snapshot).skipped.add(toolCallId);
      return answer;
    },

    afterTool({ snapshot, toolCall: { toolName, toolCallId }, input, result }) {
      if (!TOOLS[toolName] || agentOf(snapshot).skipped.delete(toolCallId)) return undefined;
      const results = [result.output].flat();
      const output = results.map((each) => each?.result || each?.error || "").join("\n");
      const [event, outcome] =
        result.isError || results.some((each) => each?.success === false)
          ? ["PostToolUseFailure", { error: output }]
          : ["PostToolUse", { tool_response: { stdout: output } }];
      return reply(snapshot, hook(snapshot, event, { ...call(toolName, input), ...outcome }));
    },

    async afterRun({ snapshot, result }) {
      if (snapshot.parentAgentId) return void agents.delete(snapshot.agentId);
      await reply({}, hook(snapshot, "Stop", { last_assistant_message: result.outputText }));
    },
  },
};
