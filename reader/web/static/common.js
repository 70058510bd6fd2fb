// The page's state, and what its modules share.

export const getElement = (id) => document.getElementById(id);

// sessionStorage survives a reload and is deleted with its tab. The files' contents stay in the server's memory.
export const state = {
  pastedText: "",
  question: "",
  useCollection: true,
  files: [],
  history: [],
  ...JSON.parse(sessionStorage.getItem("state")),
};

export function saveState() {
  try {
    sessionStorage.setItem("state", JSON.stringify(state));
  } catch {
    showError("The browser's storage is full, so a reload will lose recent changes. Add long texts as files.");
  }
}

export function showError(message) {
  getElement("error").textContent = message.charAt(0).toUpperCase() + message.slice(1);
}

export function announceStatus(message) {
  getElement("announcement").textContent = message;
}

export function formatCount(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

// Users' text reaches the page through textContent alone, so it is never parsed as markup.
export function setTexts(element, textBySelector) {
  for (const [selector, text] of Object.entries(textBySelector)) {
    element.querySelector(selector).textContent = text;
  }
  return element;
}

export function renderTemplate(id, textBySelector) {
  return setTexts(getElement(id).content.firstElementChild.cloneNode(true), textBySelector);
}

export async function sendRequest(route, options) {
  const response = await fetch(`api/page/${route}`, options).catch(() => {
    throw new Error("The server did not respond. Check that it is still running.");
  });
  const body = await response.json().catch(() => ({ error: response.statusText }));
  if (!response.ok) throw new Error(body.error, { cause: body });
  return body;
}

export function postJson(route, value, signal) {
  const headers = { "Content-Type": "application/json" };
  return sendRequest(route, { method: "POST", headers, body: JSON.stringify(value), signal });
}
