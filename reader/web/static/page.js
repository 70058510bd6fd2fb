// The question form: asking, progress and cancellation.

import { announceStatus, formatCount, getElement, postJson, saveState, setTexts, showError, state } from "./common.js";
import { configuration, markExpiredFiles, uploadBlob, waitForUploads } from "./files.js";
import { addResult } from "./history.js";

let questionController = null;

function showProgress(label) {
  getElement("progress-label").textContent = label;
  getElement("progress").hidden = false;
}

function cancelQuestion() {
  questionController?.abort();
  if (document.activeElement === getElement("cancel")) getElement("question").focus();
  getElement("progress").hidden = true;
}

const listUploadIds = () => state.files.map(({ id }) => id).filter(Boolean);

async function fetchAnswers(question, signal) {
  await waitForUploads();
  const pasted = state.pastedText.trim() ? [(await uploadBlob("", new Blob([state.pastedText]), signal)).id] : [];
  const useCollection = state.useCollection && Boolean((await configuration).collection);
  const uploads = [...listUploadIds(), ...pasted];
  if (!uploads.length && !useCollection) throw new Error("Add a file or paste some text first.");
  const { answers } = await postJson("ask", { question, uploads, use_collection: useCollection }, signal);
  // If a file was removed or replaced meanwhile, the answers may quote it.
  const currentIds = [...listUploadIds(), ...pasted];
  return uploads.every((id) => currentIds.includes(id)) ? answers : fetchAnswers(question, signal);
}

async function askQuestion(question) {
  cancelQuestion();
  const { signal } = (questionController = new AbortController());
  const startTime = Date.now();
  const timer = setInterval(() => showProgress(`Reading… ${Math.round((Date.now() - startTime) / 1000)} s`), 1000);
  signal.addEventListener("abort", () => clearInterval(timer));
  showError("");
  showProgress("Reading…");
  announceStatus("Reading…");
  try {
    const answers = await fetchAnswers(question, signal);
    if (signal.aborted) return;
    addResult(question, answers);
  } catch (error) {
    if (signal.aborted) return;
    markExpiredFiles(error.cause?.expired_uploads ?? []);
    showError(error.message);
  }
  cancelQuestion();
  getElement("question-form").scrollIntoView();
}

function bindInput(id, property, key) {
  getElement(id)[property] = state[key];
  getElement(id).addEventListener("input", ({ target }) => {
    state[key] = target[property];
    saveState();
  });
}

bindInput("pasted", "value", "pastedText");
bindInput("question", "value", "question");
bindInput("use-collection", "checked", "useCollection");

getElement("question-form").addEventListener("submit", (event) => {
  event.preventDefault();
  askQuestion(state.question.toWellFormed());
});

getElement("cancel").addEventListener("click", () => {
  cancelQuestion();
  announceStatus("Cancelled.");
});

const { collection } = await configuration;
if (collection) {
  const detail = "document_count" in collection ? formatCount(collection.document_count, "file") : "";
  setTexts(getElement("collection"), { ".name": collection.name, ".detail": detail }).hidden = false;
}
