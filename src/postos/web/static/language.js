// The page's language, and numbers, dates and codes written in it.

import english from "./words-en.js";
import portuguese from "./words-pt.js";

const preferred = navigator.languages.find((tag) => /^(pt|en)\b/i.test(tag)) ?? "en";
const locale = /^pt/i.test(preferred) ? "pt-BR" : "en";

export const text = locale === "pt-BR" ? portuguese : english;

const numbers = new Intl.NumberFormat(locale, { maximumFractionDigits: 1 });
const days = new Intl.DateTimeFormat(locale, { dateStyle: "medium", timeZone: "UTC" });

export const formatNumber = numbers.format;

export function formatDay(iso) {
  return iso && days.format(new Date(iso));
}

export function formatDistance(metres) {
  return metres < 1000 ? `${Math.round(metres)} m` : `${formatNumber(metres / 1000)} km`;
}

export function formatCnpj(cnpj) {
  return cnpj.replace(/^(..)(...)(...)(....)/, "$1.$2.$3/$4-");
}

/** A code from the API in words. One that this page does not know is still readable. */
export function term(code) {
  return text.terms[code] ?? code.replaceAll("_", " ");
}

export function translatePage() {
  document.documentElement.lang = locale;
  document.title = text.title;
  for (const node of document.querySelectorAll("[data-text]")) {
    node.textContent = text[node.dataset.text];
  }
  for (const node of document.querySelectorAll("[data-hint]")) {
    node.ariaLabel = node.placeholder = text[node.dataset.hint];
  }
}
