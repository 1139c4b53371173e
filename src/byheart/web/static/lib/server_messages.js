// The server words its errors and notices in English, for agents. Here they are worded for people.
import { t } from "./i18n.js";
import { fieldNames } from "./labels.js";

/**
 * By how the server's message starts. `{name}` there stands for any text, which `values` holds,
 * and `$` for its end.
 * tests/locales/test_server_messages.py finds the messages that are missing here.
 */
function wordings(values) {
  const gone = t("This no longer exists. It may have been erased elsewhere.");
  const noProject = t("There is no such project");
  const badName = t("A project cannot have this name. Choose another.");
  const copies = t("Copies may remain in: {places}", values);
  const embedding = t("Some memories are still being prepared for search by meaning.");
  const running = t("A consolidation is running. Try again when it has finished.");
  const stopped = t("The consolidation was interrupted.");
  const tooMany = t("{field}: the limit is {limit} entries.", values);
  const tooLarge = t("A record in the file is too large, or is nested too deeply.");
  const onlyOperator = t("Only the server's operator may do this.");
  const chooseProject = t("Choose a project first.");
  return {
    // Signing in, and rights
    "The password is wrong": t("The password is wrong."),
    "The password in `current` is wrong": t("The password is wrong."),
    "The password in `new` must have {least} to {most} characters": t(
      "A password has {least} to {most} characters.",
      values,
    ),
    "Too many wrong passwords. Wait {seconds} s": t(
      "Too many wrong passwords. Wait {seconds} seconds.",
      values,
    ),
    "This link has been used": t(
      "This link has been used or has expired. Run “byheart web” again.",
    ),
    "The token is unknown": t("The token is unknown, revoked or expired."),
    "This caller may only read": t("This sign-in may only read."),
    "This caller has no access to that project": t(
      "It was deleted, or this sign-in may not see it.",
    ),
    "byheart is off for this folder": t("byheart is switched off for this folder, in config.toml."),
    "This folder is confined": t(
      "This project is confined in config.toml, which does not allow this.",
    ),
    "A backup would hold confined": t(
      "A backup would hold confined projects. Run “byheart backup” on the server.",
    ),
    "The password is the server operator's": onlyOperator,
    "{what} affects the whole server": onlyOperator,
    "{what} cover every project": onlyOperator,
    // Fields
    "`{field}` is empty": t("{field}: this cannot be empty.", values),
    "A tag is empty": t("{field}: this cannot be empty.", { field: t("Tag") }),
    "`content` is all private": t("All of the text is marked as private, so nothing was saved."),
    "`{field}` is past the limit of {limit} characters": t(
      "{field}: the limit is {limit} characters.",
      values,
    ),
    "`{field}` is past the limit of {limit} entries": tooMany,
    "`{field}` is past the limit of {limit}. Use fewer": tooMany,
    "`{field}` holds {count}, past the limit of {limit}. Send": tooMany,
    "`{field}` is past the limit of {limit}. S": t("{field}: the limit is {limit}.", values),
    "`{fields}` leave no time between them": t("The first date is after the second."),
    "`subtree` is outside": t("Give a folder inside the project, such as packages/api."),
    "`feature_id` names a folder": t(
      "The name of a feature cannot start with a slash or hold “..”.",
    ),
    "`triggers` need patterns": t(
      "Write a trigger as command:make seed, file:*.sql or error:ECONNRESET.",
    ),
    "An error cannot be stopped": t("An error can be a trigger, but not a guard."),
    "The tag {tag} marks summaries": t("That tag is kept for summaries. Choose another name."),
    "{what}: it was not stored": t("A secret or private text was left out of what was saved."),
    // Memories
    "There is no memory": gone,
    "{id} was already replaced by": t("Another memory has superseded this one already."),
    "{id} is archived or superseded itself": t("That memory was archived or superseded meanwhile."),
    "{id} cannot be superseded": t("This memory cannot be superseded. Edit or archive it."),
    "{id} has no change to undo": t("There is no change left to undo."),
    "{id} has changed since": t("The memory has changed since, so nothing was undone."),
    "It is superseded, so only": t("This memory is superseded, so agents still get its successor."),
    "Still superseded": t("This memory is superseded, so agents still get its successor."),
    "It was stale, and now counts": t("The memory is no longer marked as stale."),
    "Carried over to": t("Labels such as tags, guards or the pin were carried over."),
    "The guard {guards} is off": t(
      "These guards no longer fit the text, and are off: {guards}",
      values,
    ),
    "Guards follow the note's text, so these are off: {guards}.$": t(
      "These guards no longer fit the text, and are off: {guards}",
      values,
    ),
    "The project has no folder {folder}. Check": t(
      "The project has no folder {folder}. Check the spelling.",
      values,
    ),
    "Proposed for the team": t("It is proposed for the team, and waits in Review."),
    "Notes in user scope are never shared": t(
      "A memory that holds in all projects is never shared with the team.",
    ),
    "A shared copy is still recalled: `{command}`": t(
      "A shared copy remains. To remove it, run “{command}”.",
      values,
    ),
    "Only the newest {count} notes that cite code": t(
      "Only the newest {count} memories that cite code were checked.",
      values,
    ),
    "Search by meaning is not ready": t(
      "Search by meaning is not ready, so only words are matched.",
    ),
    "Search by meaning is incomplete": embedding,
    "The rest is embedded": embedding,
    "{count} notes have no vector yet": embedding,
    "The model is not on this machine": t(
      "The model is not on this machine yet. Run “byheart model fetch”.",
    ),
    // Projects and work
    "No project is open": chooseProject,
    "Issues, tasks and status need a project": chooseProject,
    "Nothing has been saved": t("Nothing is saved here yet"),
    "There is no project": noProject,
    "Nothing is saved for this project": noProject,
    "There is no such session": gone,
    "There is no such delivery": gone,
    "Very many memories match": t(
      "Very many memories match, so sessions may be missing. Add a word.",
    ),
    "The git log is still being read": t(
      "The git log is still being read, so older commits may be missing.",
    ),
    "Deliveries stay on the machine": t(
      "Deliveries can be seen only on the machine whose hooks made them.",
    ),
    "No project has the id": noProject,
    "`name` would be read as a folder": badName,
    "A project's name is": badName,
    "`project` looks like a secret": badName,
    "{count} projects are called": t("Several projects have this name."),
    "Another project is called `{name}`": t(
      "Another project is or was called “{name}”. Choose another name.",
      values,
    ),
    "This project has no {kind} {number}. See": gone,
    "`worktree` has no status": gone,
    "Task {number} is": t("This task was moved or archived meanwhile."),
    "Two machines gave out the number": t("This task was moved or archived meanwhile."),
    "The database is offline": t("The database is offline. The change is sent when it is back."),
    "A copy may remain in {places}.$": copies,
    "What was erased may remain in: {places}.$": copies,
    // Consolidation
    "A consolidation is running": running,
    "Another process is running": running,
    "Consolidation was stopped": stopped,
    "Another process took over": stopped,
    "That run is not on record": gone,
    "{count} idle notes were kept": t(
      "Idle memories that were meant to last were kept: {count}",
      values,
    ),
    // Importing
    "The file is past the limit": t("The file is too large. Use “byheart import”."),
    "Line {number} of {file} is past the limit": tooLarge,
    "{file} has a record past the limit": tooLarge,
    "{file} is nested past the limit": tooLarge,
    "The file is cut short": t("The file is cut short, so its end was not read."),
    "These notes name no project": chooseProject,
    "Notes superseded each other on two machines": t(
      "Memories superseded each other on two machines. The newer one holds.",
    ),
    "The source holds no records": t("The file holds nothing to import."),
    "{what} is not UTF-8. Save": t("Save the file as UTF-8, and choose it again."),
    "{file} is not a byheart export": t("This is not a byheart export."),
    "{file} has export format": t("This export comes from a newer byheart. Upgrade first."),
    "The project {name} was deleted, but it stays": t(
      "“{name}” was deleted where this file comes from. It stays here, since more was saved in it.",
      values,
    ),
    "The project {name} stays listed": t(
      "“{name}” stays listed, since it holds what is private to others.",
      values,
    ),
    "The project {name} would be erased": t(
      "“{name}” was deleted where this file comes from, and importing deletes it here too.",
      values,
    ),
    "The project {name} was erased": t("Project deleted"),
    "{done}, since they held text that was forgotten": t(
      "Memories that quote forgotten text are among the erased.",
    ),
    "Two projects are now called": t("Several projects have this name."),
  };
}

function patternOf(start) {
  const escaped = start.replace(/[\\^.*+?()[\]|]/g, "\\$&");
  return new RegExp(`^${escaped.replace(/\{(\w+)\}/g, "(?<$1>.+?)")}`);
}

/** The message for people, or undefined if it is not known here. */
function findWording(message) {
  for (const start of Object.keys(wordings({}))) {
    const found = message.match(patternOf(start));
    if (!found) continue;
    const field = found.groups?.field?.replace(/^state\.|\..*/g, "");
    return wordings({ ...found.groups, field: fieldNames()[field] ?? field })[start];
  }
}

/** One that is not known, such as a database's own, stays in English. */
export const reword = (message) => findWording(message) ?? message.replaceAll("`", "");

/** An error that is not known is introduced in the page's language. */
export function rewordError(message, status) {
  const introduction = status >= 500 ? t("The server could not do this.") : t("This was refused.");
  return findWording(message) ?? `${introduction} ${reword(message)}`;
}
