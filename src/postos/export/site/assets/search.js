// Finds towns and stations in the smallest file that has one of the words typed.

const MOST_SHOWN = 20;
const root = document.body.dataset.root;
const form = document.querySelector("form");
const [input, notice, list] = ["input", "p", "ul"].map((tag) => form.querySelector(tag));
const loaded = new Map();

async function load(name) {
  if (!loaded.has(name)) {
    const reply = await fetch(`${root}busca/${name}.json`);
    loaded.set(name, await reply.json());
  }
  return loaded.get(name);
}

function wordsOf(text) {
  const plain = text.normalize("NFKD").replace(/[^ -~]/g, "").toUpperCase();
  const withBareCnpj = plain.replace(/\b\w\w\.\w{3}[\w./-]*|\b\d{8}\/[\d-]*/g, (typed) =>
    /\d/.test(typed) ? typed.replace(/\W/g, "") : typed,
  );
  return withBareCnpj.match(/[A-Z0-9]+/g) ?? [];
}

// Gives what to say, and the entries.
async function find(words) {
  if (!words.length) return ["", []];
  const { letters, most, sizes } = await load("index");
  const size = (prefix) => sizes[prefix] ?? 0;
  const [least] = words
    .filter((word) => word.length >= letters)
    .map((word) => word.slice(0, letters))
    .sort((one, other) => size(one) - size(other));
  if (!least || size(least) > most) return ["Digite mais do nome, ou a cidade.", []];
  const entries = size(least) ? await load(`p-${least.toLowerCase()}`) : [];
  const found = entries.filter((entry) => words.every((w) => ` ${entry[3]}`.includes(` ${w}`)));
  if (!found.length) return ["Nada encontrado. Tente só uma parte do nome.", []];
  const more = found.length > MOST_SHOWN ? ". Acrescente a cidade para ver menos." : "";
  return [`${found.length} ${found.length > 1 ? "resultados" : "resultado"}${more}`, found];
}

function result([name, detail, link]) {
  const [item, anchor, small] = ["li", "a", "small"].map((tag) => document.createElement(tag));
  anchor.href = root + link;
  small.textContent = detail;
  anchor.append(name, small);
  item.append(anchor);
  return item;
}

async function search() {
  const typed = input.value;
  const [said, found] = await find(wordsOf(typed)).catch(() => ["A busca está sem conexão.", []]);
  if (typed !== input.value) return;
  notice.textContent = said;
  list.replaceChildren(...found.slice(0, MOST_SHOWN).map(result));
}

input.addEventListener("input", search);
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  await search();
  const links = list.querySelectorAll("a");
  if (links.length === 1) links[0].click();
  else links[0]?.focus();
});
form.hidden = false;

// A page cannot know when it will be read.
for (const warning of document.querySelectorAll("[data-after]")) {
  warning.hidden = new Date().toISOString().slice(0, 10) <= warning.dataset.after;
}
