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
  const cutShort = t("The file is cut short, so its end was not read.");
  const notJson = t("This is not valid JSON.");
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
    "Cannot {what} the store {path}: {cause}. Restore a backup": t(
      "The store is damaged. Put back a backup with “byheart restore-backup FILE”, or keep what can still be read with “byheart salvage”.",
    ),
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
    "It failed with {kind}. Run": t("It failed with {kind}. Run “byheart doctor”.", values),
    "Cannot write {path}: {cause}. Correct `consolidation_archive_path`": t(
      "{path} cannot be written. Correct consolidation_archive_path in config.toml.",
      values,
    ),
    "The server has a problem": t(
      "The server has a problem. Its operator can run “byheart doctor”.",
    ),
    // Importing
    "Line {number} of {file} is not UTF-8": t(
      "Line {number} is not in UTF-8, so nothing was imported. Save the file as “CSV UTF-8”, and choose it again.",
      values,
    ),
    "{file} has no header in its first": t("The file needs a column called “content”."),
    "{file} has two columns called {name}. Rename": t(
      "Two columns are called {name}. Rename one.",
      values,
    ),
    "These columns were not read: {names}.$": t("These columns were not read: {names}", values),
    "A `project` with a slash": t(
      "A project with a slash is read as a folder, so “Web/API” and “Mobile/API” both become “API”. To keep them apart, leave out the slash.",
    ),
    "The text is empty or missing": t(
      "The text is missing. Its column or key must be called “content”.",
    ),
    "The row has more cells": t("The row has more cells than the header. Check its quotes."),
    "The file is not CSV up to line {number}:": t(
      "The quotes are wrong up to line {number}.",
      values,
    ),
    "The line is not JSON": notJson,
    "`{field}` is not JSON": notJson,
    "What follows is not JSON": t("The rest of the file is not JSON in UTF-8, and was not read."),
    "The record is not an object": t("This is not a record with a text called “content”."),
    "`{field}` must be text": t("{field}: this must be text.", values),
    "`scope` must be": t("The scope must be “project” or “user”."),
    "`importance` must be from": t(
      "The importance must be from 0 to 1, or “low”, “medium” or “high”.",
    ),
    "`pinned` must be": t("“pinned” must be “true” or “false”."),
    "`{field}` cannot be read": t(
      "A date is unclear. Write it as year-month-day, such as 2024-05-08.",
    ),
    "The line is past the limit": tooLarge,
    "The end line is missing": cutShort,
    "`id` is that of": t("Another record has this id."),
    "`space` is neither": t("It was deleted, or this sign-in may not see it."),
    "A record of kind": t("This kind of record stays on its own machine."),
    "No earlier line describes": t("The line that describes its project is missing."),
    "The file is past the limit": t("The file is too large. Use “byheart import”."),
    "Line {number} of {file} is past the limit": tooLarge,
    "{file} has a record past the limit": tooLarge,
    "{file} is nested past the limit": tooLarge,
    "The file is cut short": cutShort,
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

/** The same for what a check says of the code that a memory cites. */
function codeWordings(values) {
  return {
    "{place} now has {code}$": t("{place} now reads {code}", values),
    "{code} is gone from {path}$": t("{code} is gone from {path}.", values),
    "{path} is gone$": t("{path} is gone.", values),
    "{name} has changed at {place}$": t("{name} has changed at {place}.", values),
    "{place} has changed$": t("{place} has changed.", values),
    "{path} was rewritten$": t("{path} was rewritten.", values),
    "{name} is now {other} in {path}$": t("{name} is now called {other}, in {path}.", values),
    "moved to {path}$": t("The code has moved to {path}.", values),
    "unchecked: the code has left {path}, and": t(
      "The code has left {path}, and is still being looked for.",
      values,
    ),
    "unchecked: {path} is ignored": t(
      "{path} was not checked, since it is large, not text, or ignored by git.",
      values,
    ),
    "unchecked: {path} takes too long": t(
      "{path} was not checked, since that takes too long.",
      values,
    ),
  };
}

function patternOf(start) {
  const escaped = start.replace(/[\\^.*+?()[\]|]/g, "\\$&");
  return new RegExp(`^${escaped.replace(/\{(\w+)\}/g, "(?<$1>.+?)")}`);
}

/** The message for people, or undefined if it is not known here. */
function findWording(message, table = wordings) {
  for (const start of Object.keys(table({}))) {
    const found = message.match(patternOf(start));
    if (!found) continue;
    const field = found.groups?.field?.replace(/^state\.|\..*/g, "");
    return table({ ...found.groups, field: fieldNames()[field] ?? field })[start];
  }
}

/** One that is not known, such as a database's own, stays in English. */
export const reword = (message) => findWording(message) ?? message.replaceAll("`", "");

export const describeCode = (remark) => findWording(remark, codeWordings) ?? remark;

/** An error that is not known is introduced in the page's language. */
export function rewordError(message, status) {
  const introduction = status >= 500 ? t("The server could not do this.") : t("This was refused.");
  return findWording(message) ?? `${introduction} ${reword(message)}`;
}
