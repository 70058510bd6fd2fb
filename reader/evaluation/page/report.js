// Users' text enters the page only as text nodes, so markup in it is shown and never run.
const PAGE_SIZE = 50;
const FILTER_NAMES = ["group", "kind", "search"];
const getElement = (id) => document.getElementById(id);
const normalizeText = (text) => text.toLowerCase().replace(/\s+/g, " ").trim();
const { passages, questions } = JSON.parse(getElement("data").textContent);

// For each list, the incorrect prediction that puts a question in it. Prediction 1 is the baseline's.
const ERROR_SELECTORS = {
  errors: ({ predictions }) => predictions[0].kind && predictions[0],
  wins: ({ predictions, winner }) => winner === 0 && predictions[1],
  losses: ({ predictions, winner }) => winner === 1 && predictions[0],
};

function highlightRange(question, characters, [rangeStart, rangeEnd]) {
  const [predicted, baseline = []] = question.predictions.map(({ span }) => (span ? [span] : []));
  const spans = { gold: question.goldSpans, predicted, baseline };
  const offsets = Object.values(spans).flat(2).filter((offset) => rangeStart < offset && offset < rangeEnd);
  const boundaries = [...new Set([rangeStart, rangeEnd, ...offsets])].sort((a, b) => a - b);
  return boundaries.slice(1).map((end, index) => {
    const start = boundaries[index];
    const text = characters.slice(start, end).join("");
    const roles = Object.keys(spans).filter((role) => spans[role].some(([from, to]) => from <= start && end <= to));
    if (!roles.length) return text;
    return Object.assign(document.createElement("mark"), { className: roles.join(" "), textContent: text });
  });
}

function createCard(question) {
  const card = getElement("card").content.firstElementChild.cloneNode(true);
  card.querySelector("h3").textContent = question.text;
  card.querySelector(".id").textContent = question.id;
  card.querySelector(".golds").textContent = question.golds.join(" | ") || "(no answer)";
  question.predictions.forEach(({ text, kind, f1, score }, index) => {
    const details = [kind ?? "correct", `F1 ${f1}`, ...(score === null ? [] : [`score ${score}`])];
    card.querySelectorAll(".prediction")[index].textContent = text || "(nothing)";
    card.querySelectorAll(".details")[index].textContent = details.join(" · ");
  });
  // Offsets count code points, whereas a JavaScript string is indexed by UTF-16 units.
  const characters = Array.from(passages[question.passage]);
  const excerpts = question.excerpts.flatMap((range) => [" […] ", ...highlightRange(question, characters, range)]);
  card.querySelector(".excerpt").append(...excerpts.slice(1));
  card.querySelector("details").ontoggle = () =>
    card.querySelector(".passage").replaceChildren(...highlightRange(question, characters, [0, characters.length]));
  return card;
}

function renderList(section, matches) {
  const [cards, moreButton, count] = [".cards", ".more", ".count"].map((name) => section.querySelector(name));
  const appendPage = () => {
    cards.append(...matches.slice(cards.childElementCount, cards.childElementCount + PAGE_SIZE).map(createCard));
    count.textContent = `Showing ${cards.childElementCount} of ${matches.length}`;
    moreButton.hidden = cards.childElementCount === matches.length;
  };
  moreButton.onclick = appendPage;
  cards.replaceChildren();
  appendPage();
}

function applyFilters() {
  const [group, kind, search] = FILTER_NAMES.map((name) => getElement(name).value);
  const query = normalizeText(search);
  const containsQuery = ({ id, text, golds, predictions }) =>
    [id, text, ...golds, ...predictions.map(({ text }) => text)].some((field) => normalizeText(field).includes(query));
  const matches = questions.filter((question) => (!group || question.groups.includes(group)) && containsQuery(question));
  for (const [id, selectError] of Object.entries(ERROR_SELECTORS)) {
    const isListed = (question) => (kind ? selectError(question)?.kind === kind : selectError(question));
    if (getElement(id)) renderList(getElement(id), matches.filter(isListed));
  }
}

// The URL fragment stores the filters, so that a reload or a link restores them.
function saveFilters() {
  applyFilters();
  const entries = FILTER_NAMES.map((name) => [name, getElement(name).value]).filter(([, value]) => value);
  history.replaceState(null, "", `#${new URLSearchParams(entries)}`);
}

function setFilters(parameters) {
  for (const name of FILTER_NAMES) {
    const control = getElement(name);
    control.value = parameters.get(name) ?? "";
    if (control.selectedIndex === -1) control.value = ""; // An option of an earlier report at this URL.
  }
  saveFilters();
}

function restoreFilters() {
  setFilters(new URLSearchParams(location.hash.slice(1)));
}

function showGroupErrors({ target }) {
  const row = target.closest("[data-group]");
  if (!row) return;
  setFilters(new URLSearchParams({ group: row.dataset.group }));
  getElement("errors").scrollIntoView();
}

function showOperatingPoint() {
  for (const element of document.querySelectorAll("[data-min-score]")) {
    element.classList.toggle("selected", Number(element.dataset.minScore) === getElement("min-score").valueAsNumber);
  }
}

getElement("filters").addEventListener("input", saveFilters);
getElement("charts").addEventListener("click", showGroupErrors);
getElement("min-score")?.addEventListener("input", showOperatingPoint);
window.addEventListener("hashchange", restoreFilters);
restoreFilters();
showOperatingPoint();
