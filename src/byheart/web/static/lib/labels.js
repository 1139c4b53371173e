// Names for the values that operations use. They are functions, since the language can change.
import { t } from "./i18n.js";

export const memoryTypes = () => ({
  Observation: t("Observation"),
  Decision: t("Decision"),
  Learning: t("Learning"),
  Error: t("Error"),
  Pattern: t("Pattern"),
  Discovery: t("Discovery"),
  Context: t("Context"),
  Task: t("Task"),
  Conversation: t("Conversation"),
  CodeEdit: t("Code edit"),
  FileAccess: t("File access"),
  Search: t("Search"),
  Command: t("Command"),
});

export const fieldNames = () => ({
  content: t("Text"),
  query: t("Search"),
  title: t("Title"),
  tags: t("Tags"),
  type: t("Type"),
  pinned: t("Pinned"),
  importance: t("Importance"),
  archived_at: t("Archived"),
  session: t("Session"),
  subtree: t("Only in the folder"),
  anchors: t("Tied to code"),
  triggers: t("Triggers"),
  guards: t("Guards"),
  feature_id: t("Feature"),
  tasks: t("Tasks"),
  current_task: t("Current task"),
  next_step: t("Next step"),
  progress: t("Progress"),
  recent_changes: t("Recent changes"),
  pending: t("Still to do"),
  block_reason: t("Why it is blocked"),
});

export const issueStatuses = () => ({
  pending: t("Pending"),
  in_progress: t("In progress"),
  completed: t("Completed"),
});

export const taskStatuses = () => ({ ...issueStatuses(), skipped: t("Skipped") });

export const deliveryReasons = () => ({
  briefing: t("In the briefing"),
  prompt: t("Fitted a prompt"),
  pointer: t("Might fit a prompt"),
  guard: t("Stopped a call"),
  command: t("Before a command"),
  file: t("About a file"),
  subtree: t("About a folder"),
  error: t("After an error"),
  fix: t("A known fix"),
  slip: t("A command that went wrong"),
  stopped: t("Where work stopped"),
  answer: t("The last answer"),
  work: t("Earlier work"),
  reverted: t("A reverted change"),
  captured: t("Saved from your words"),
});

export const consolidationPhases = () => ({
  decay: t("Scoring"),
  cluster: t("Finding clusters"),
  associate: t("Linking"),
  compress: t("Summarising"),
  forget: t("Archiving"),
});
