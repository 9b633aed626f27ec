// The page's language, and numbers, dates and codes written in it.

import english from "./words-en.js";
import portuguese from "./words-pt.js";

const CONNECTIVE = /^(D[AEO]S?|E|EM|N[AO]S?)$/;
// Codes, initials without a vowel, Roman numerals, and kinds of company.
const ABBREVIATION =
  /\d\p{L}{0,2}$|^(?!DR$|PC$|KM$)[B-DF-HJ-NP-TV-XZ]+$|^(X*(I[VX]|V?I{0,3})|ME|EPP|ALE)$/u;

export let text = english;
let numbers, prices, days, shortDays, moments, lists;

/** `asked` is `pt` or `en`; else the browser's preference decides. */
export function useLanguage(asked) {
  const preferred = [asked, ...navigator.languages].find((tag) => /^(pt|en)\b/i.test(tag));
  const locale = /^pt/i.test(preferred) ? "pt-BR" : "en";
  text = locale === "pt-BR" ? portuguese : english;
  numbers = new Intl.NumberFormat(locale, { maximumFractionDigits: 1 });
  prices = new Intl.NumberFormat(locale, { minimumFractionDigits: 2, maximumFractionDigits: 3 });
  // English readers disagree on whether the day or the month comes first.
  const dateStyle = locale === "pt-BR" ? "short" : "medium";
  days = new Intl.DateTimeFormat(locale, { dateStyle, timeZone: "UTC" });
  shortDays = new Intl.DateTimeFormat(locale, { day: "numeric", month: "short", timeZone: "UTC" });
  lists = new Intl.ListFormat(locale);
  moments = new Intl.DateTimeFormat(locale, { dateStyle, timeStyle: "short" });
  document.documentElement.lang = locale;
  document.title = text.title;
  for (const node of document.querySelectorAll("[data-text]")) {
    node.textContent = text[node.dataset.text];
  }
  for (const node of document.querySelectorAll("[data-label]")) {
    node.ariaLabel = node.placeholder = text[node.dataset.label];
  }
}

export function formatNumber(value) {
  return numbers.format(value);
}

export function formatAmount(reais) {
  return prices.format(reais);
}

export function formatPrice(reais) {
  return `R$\u00a0${formatAmount(reais)}`;
}

export function formatDay(iso) {
  return iso && days.format(new Date(iso));
}

/** Without the year, for a day whose year is told nearby. */
export function formatShortDay(iso) {
  return shortDays.format(new Date(iso));
}

export function formatList(phrases) {
  return lists.format(phrases);
}

export function formatMoment(iso) {
  return moments.format(new Date(iso));
}

export function formatDistance(metres) {
  if (metres >= 1000) return `${formatNumber(metres / 1000)} km`;
  return `${formatNumber(metres < 10 ? metres : Math.round(metres))} m`;
}

export function formatCnpj(cnpj) {
  return cnpj.replace(/^(..)(...)(...)(....)/, "$1.$2.$3/$4-");
}

/** The registry's capitals as a name: `Posto XV de Novembro, BR 101`. Other text is left alone. */
export function formatName(name) {
  if (/\p{Ll}{2}/u.test(name)) return name;
  return name.replace(/[\p{L}\p{M}\d]+/gu, (word, at) => {
    const rest = name.slice(at + word.length);
    if (at && CONNECTIVE.test(word) && rest.startsWith(" ")) return word.toLowerCase();
    const isHighway = word.length === 2 && /^[ -]\d{3}\b/.test(rest) && !/AV|KM/.test(word);
    return isHighway || ABBREVIATION.test(word)
      ? word
      : word.toLowerCase().replace(/\p{L}/u, capitalise);
  });
}

/** ANP's capitals as a phrase, keeping its grades: `Óleo diesel B S10 - comum`. */
export function formatFuel(name) {
  const lower = name.replace(/\p{L}{4,}|\b(DE|GÁS)\b/gu, (word) => word.toLowerCase());
  return lower[0].toUpperCase() + lower.slice(1);
}

export function capitalise(phrase) {
  return phrase[0].toUpperCase() + phrase.slice(1);
}

/** A code from the API in words. One that this page does not know is still readable. */
export function term(code) {
  return Object.hasOwn(text.terms, code) ? text.terms[code] : code.replaceAll("_", " ");
}
