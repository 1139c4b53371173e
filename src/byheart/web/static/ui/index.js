// The parts from which pages are made.
export { act } from "./act.js";
export { AddButton, Button } from "./button.js";
export { Badge, Command, Facts, Meter, Stat, Time } from "./data.js";
export { showForm, useSubmit } from "./dialogs.js";
export { showEdit } from "./edits.js";
export { Checkbox, Field, SearchBox, Segmented, Select } from "./fields.js";
export { Icon } from "./icon.js";
export { Card, Page } from "./layout.js";
export { Empty, ErrorNote, Loaded, Note, Notices, Skeleton } from "./states.js";
export { Pager, Table } from "./table.js";
export { toast, toastError } from "./toasts.js";
