// Questions with their answers, newest first, and the viewer that shows an answer in its document.

import { announceStatus, getElement, postJson, renderTemplate, saveState, setTexts, state } from "./common.js";

const MAX_HISTORY_LENGTH = 100;

export function addResult(question, answers) {
  state.history = [{ question, answers }, ...state.history].slice(0, MAX_HISTORY_LENGTH);
  saveState();
  getElement("history").prepend(renderResult(state.history[0]));
  getElement("history").children[MAX_HISTORY_LENGTH]?.remove();
  announceStatus(answers[0]?.is_confident ? `Answer: ${answers[0].text}` : "No confident answer.");
}

export function removeAnswers(isRemoved) {
  if (state.history.some(({ answers }) => answers.some(isRemoved))) {
    state.history = state.history.flatMap(({ question, answers }) => {
      const remaining = answers.filter((answer) => !isRemoved(answer));
      // Without its best answer, a result would misreport a lower-ranked one as the closest passage.
      const isValid = remaining[0] === answers[0] || remaining[0]?.is_confident;
      return isValid ? [{ question, answers: remaining }] : [];
    });
    renderHistory();
  }
  saveState();
}

function renderHistory() {
  getElement("history").replaceChildren(...state.history.map(renderResult));
}

function renderResult({ question, answers }) {
  const confidentCount = answers.filter((answer) => answer.is_confident).length;
  const notice = answers.length ? "No confident answer. The closest passage:" : "No confident answer.";
  const item = renderTemplate("result-template", { h3: question, ".no-answer": confidentCount ? "" : notice });
  const articles = answers.map(renderAnswer);
  const details = item.querySelector("details");
  details.before(...articles.splice(0, confidentCount || 1));
  details.append(...articles);
  details.hidden = !articles.length;
  return item;
}

function renderAnswer(answer) {
  const article = renderTemplate("answer-template", {
    strong: answer.text,
    ".score": `score ${answer.score.toFixed(2)}`,
    ".before": answer.before,
    mark: answer.text,
    ".after": answer.after,
    ".source": answer.source,
  });
  if (!answer.is_confident) {
    article.querySelector(".heading").remove();
    setTexts(article, { ".sentence": answer.text });
  }
  article.querySelector(".show").addEventListener("click", () => showInDocument(answer));
  article.querySelector(".copy").addEventListener("click", ({ target }) => copyAnswer(answer, target));
  return article;
}

async function showInDocument({ upload, document, start, text, before, after, source }) {
  const excerpt = await postJson("excerpt", { upload, document, start, before, text, after }).catch((error) => ({
    before,
    after,
    error: error.message,
  }));
  const viewer = setTexts(getElement("viewer"), {
    ".source": source,
    ".error": excerpt.error ?? "",
    ".before": excerpt.before,
    mark: text,
    ".after": excerpt.after,
  });
  viewer.showModal();
  viewer.querySelector("mark").focus({ preventScroll: true });
  viewer.querySelector("mark").scrollIntoView({ block: "center" });
}

// navigator.clipboard does not exist on a page served over plain HTTP to another machine.
function copyAnswer({ before, text, after, source, is_confident: isConfident }, button) {
  const lines = [isConfident ? text : "No confident answer. The closest passage:", `“${before}${text}${after}”`, source];
  document.oncopy = (event) => {
    event.clipboardData.setData("text/plain", lines.join("\n"));
    event.preventDefault();
    announceStatus("Copied with its source.");
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 2000);
  };
  document.execCommand("copy");
  document.oncopy = null;
}

renderHistory();
