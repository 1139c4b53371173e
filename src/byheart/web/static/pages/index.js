// Each page, under its name in the address.
export { default as connect } from "./connect.js";
export { default as consolidation } from "./consolidation.js";
export { default as deliveries } from "./deliveries.js";
export { default as health } from "./health.js";
export { default as issues } from "./issues.js";
export { default as memories } from "./memories.js";
export { default as network } from "./network.js";
export { default as overview } from "./overview.js";
export { default as projects } from "./projects.js";
export { default as review } from "./review.js";
export { default as sessions } from "./sessions.js";
export { default as status } from "./status.js";
export { default as tags } from "./tags.js";
export { default as tasks } from "./tasks.js";
export { default as transfer } from "./transfer.js";
