// The list of added files. A file's name is its identity, so the list holds one file of each name.

import { formatCount, getElement, renderTemplate, saveState, sendRequest, setTexts, state } from "./common.js";
import { removeAnswers } from "./history.js";

const itemByFile = new WeakMap();
const pendingUploads = new Map();

export const configuration = sendRequest("configuration");

export async function uploadBlob(name, blob, signal) {
  const { max_upload_bytes: limit } = await configuration;
  if (blob.size > limit) throw new Error(`Exceeds the limit of ${limit / 1e6} MB; split it into smaller files.`);
  const headers = { "Content-Type": "application/octet-stream" };
  return sendRequest(`upload?${new URLSearchParams({ name })}`, { method: "POST", headers, body: blob, signal });
}

export async function waitForUploads() {
  while (pendingUploads.size) await Promise.all([...pendingUploads.values()].map(({ promise }) => promise));
}

export function markExpiredFiles(ids) {
  for (const file of state.files.filter(({ id }) => ids.includes(id))) {
    updateFile(file, { message: "The server no longer holds this file; add it again." });
  }
}

// A file without an `id` is not read: it is pending, or `message` says why.
function updateFile(file, { id = null, detail = "", message = "" }) {
  Object.assign(file, { id, detail, message });
  setTexts(itemByFile.get(file), { ".detail": detail, ".message": message }).classList.toggle("rejected", !id);
  saveState();
}

function appendFileItem(file) {
  const item = renderTemplate("file-template", { ".name": file.name });
  item.querySelector("button").ariaLabel = `Remove ${file.name}`;
  item.querySelector("button").addEventListener("click", () => removeFile(file));
  itemByFile.set(file, item);
  getElement("files").append(item);
}

function removeFile(file) {
  const item = itemByFile.get(file);
  const neighbour = item.nextElementSibling ?? item.previousElementSibling;
  (neighbour?.querySelector("button") ?? getElement("upload")).focus();
  item.remove();
  pendingUploads.get(file)?.controller.abort();
  state.files = state.files.filter((other) => other !== file);
  removeAnswers((answer) => answer.upload && answer.file === file.name);
}

async function uploadFile(file, blob, signal) {
  const previousId = file.id;
  updateFile(file, { detail: "Opening…" });
  const result = await uploadBlob(file.name, blob, signal).catch((error) => ({ warnings: [error.message] }));
  if (signal.aborted) return;
  const { id, word_count: wordCount, warnings } = result;
  if (id && previousId && id !== previousId) warnings.push("Replaced the earlier file of this name.");
  updateFile(file, { id, detail: id && formatCount(wordCount, "word"), message: warnings.join("\n") });
  removeAnswers((answer) => answer.upload && answer.file === file.name && answer.upload !== id);
}

function addFile(blob) {
  let file = state.files.find(({ name }) => name === blob.name);
  if (!file) {
    file = { name: blob.name };
    state.files.push(file);
    appendFileItem(file);
  }
  pendingUploads.get(file)?.controller.abort();
  const controller = new AbortController();
  const promise = uploadFile(file, blob, controller.signal).finally(() => {
    if (pendingUploads.get(file)?.controller === controller) pendingUploads.delete(file);
  });
  pendingUploads.set(file, { controller, promise });
}

for (const file of state.files) {
  appendFileItem(file);
  updateFile(file, file.id || file.message ? file : { message: "The upload was interrupted; add the file again." });
}

getElement("upload").addEventListener("change", ({ target }) => {
  [...target.files].forEach(addFile);
  target.value = ""; // So that choosing the same file again counts as a change.
});

for (const type of ["dragover", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    if (type === "drop") [...event.dataTransfer.files].forEach(addFile);
  });
}
