/* Sphinx's search, mended: excerpts show the word that was sought, and a result opens at it. */
// It listens on the way down, so that it comes before Sphinx marks the words of an old search.
addEventListener("DOMContentLoaded", () => {
  "use strict";
  if (window.nbpressSearch) return;
  window.nbpressSearch = true;

  const TERMS = "sphinx_highlight_terms"; // The words that Sphinx marks on the next page.
  const CHOSEN = "nbpress_search_result"; // The page of the result that was clicked, and its match.
  const NOT_TEXT = `script, style, button, .headerlink, .prompt, .nbpress-toolbar,
    .nbpress-explanation, .nbpress-provenance, .nbpress-recorded, .nbpress-all-code,
    .nbpress-code > summary, .onlyprint`;
  const BLOCK = "p, pre, li, dt, dd, h1, h2, h3, h4, h5, h6, div";
  const AROUND = 110;

  // Some themes count their menus as part of role=main.
  const contentOf = (page) =>
    ["[role=main] article", "[role=main]", "body"].map((s) => page.querySelector(s)).find(Boolean);

  const sectionAt = (page, hash) => page.getElementById(decodeURIComponent(hash.slice(1)));

  // A server may leave out ".html" and "index".
  const pageOf = (address) => address.pathname.replace(/(index)?(\.html)?$/, "");

  let query = "";
  let chosen = JSON.parse(localStorage.getItem(CHOSEN));
  localStorage.removeItem(CHOSEN);
  if (chosen?.page !== pageOf(location)) {
    chosen = null;
    localStorage.removeItem(TERMS);
  }

  /* Highlighted code splits a name such as jax.jit over elements, so their texts are joined. */
  function firstMatch(root, words) {
    const walker = root.ownerDocument.createTreeWalker(root, NodeFilter.SHOW_TEXT);
    const pieces = [];
    let text = "";
    for (let node; (node = walker.nextNode()); ) {
      if (node.parentElement.closest(NOT_TEXT)) continue;
      pieces.push({ node, start: text.length });
      text += node.data.toLowerCase();
    }
    const word = words.find((word) => word && text.includes(word));
    if (!word) return null;
    const at = text.indexOf(word);
    const { node, start } = pieces.findLast((piece) => piece.start < at + word.length);
    // Sphinx can mark only what lies in one element.
    return { word, holder: node.parentElement, marked: word.slice(Math.max(start - at, 0)) };
  }

  /* The whole query first, then its names and their parts. The longer says more. */
  function wordsOfQuery() {
    const longestFirst = (words) => words.sort((a, b) => b.length - a.length);
    const parts = query.split(/[^\p{Letter}\p{Number}_]+/u).reverse();
    return [query, ...longestFirst(query.split(/\s+/)), ...longestFirst(parts)];
  }

  /* A heading or a term would only repeat the result's title, so what follows it comes along. */
  function passageAround(element) {
    const block = element.closest("tr") || element.closest(BLOCK);
    const next = block.matches("dt, h1, h2, h3, h4, h5, h6") && block.nextElementSibling;
    return next ? [block, next] : [block];
  }

  function excerpt(text, word) {
    const flat = text.replace(/\s+/g, " ").trim();
    const at = Math.max(flat.toLowerCase().indexOf(word), 0);
    const [start, end] = [Math.max(at - AROUND, 0), at + word.length + AROUND];
    const before = flat.slice(start, at).replace(start ? /^\S*\s/ : /^/, "");
    const after = flat.slice(at, end).replace(end < flat.length ? /\s\S*$/ : /$/, "");
    return (start ? "… " : "") + before + after + (end < flat.length ? " …" : "");
  }

  function summarize(html, stems, hash = "") {
    const page = new DOMParser().parseFromString(html, "text/html");
    const content = contentOf(page);
    for (const element of content.querySelectorAll(NOT_TEXT)) element.remove();
    const target = sectionAt(page, hash);
    const scope = target?.textContent ? target : content;
    // A stem's last letter may be in no word of the page, as "librari" for "library".
    const words = [...wordsOfQuery(), ...stems, ...[...stems].map((stem) => stem.slice(0, -1))];
    const match = firstMatch(scope, words);
    const block = match ? passageAround(match.holder) : [scope.querySelector("p") || scope];

    const summary = document.createElement("p");
    summary.className = "context";
    summary.textContent = excerpt(block.map((e) => e.textContent).join(" "), match ? match.word : "");
    // Sphinx puts the summary into the result next, beside its link.
    queueMicrotask(() => {
      const link = summary.parentElement?.querySelector("a");
      if (!link || !match) return;
      const section = match.holder.closest("section[id]");
      // The address stays relative, since a theme may still put a folder before it.
      if (!hash && section) link.setAttribute("href", `${link.getAttribute("href")}#${section.id}`);
      Object.assign(link.dataset, { word: match.word, marked: match.marked });
      if (match.word === query) promote(summary.parentElement);
    });
    return summary;
  }

  /* Sphinx takes "keep-outputs" for two words. A page that has it as typed goes before the others. */
  function promote(result) {
    if (!/[^\p{Letter}\p{Number}_]/u.test(query) || !result.parentElement) return;
    result.dataset.exact = "";
    const results = [...result.parentElement.children];
    const comesAfter = (other) => {
      const isObject = other.querySelector(":scope > span"); // Such as a function of the API.
      const isFirstClass = isObject || "exact" in other.dataset;
      return !isFirstClass || Number(other.dataset.place) > Number(result.dataset.place);
    };
    const next = results.slice(0, results.indexOf(result)).find(comesAfter);
    next?.before(result);
  }

  /* Sphinx writes each address from the top of the site, and a theme may miss one that it should
     correct. Each result also keeps the place that Sphinx gave it. */
  function adoptResults() {
    const root = document.documentElement.dataset.content_root ?? "";
    for (const [place, result] of document.querySelectorAll("ul.search > li").entries()) {
      if ("place" in result.dataset) continue;
      result.dataset.place = place;
      const link = result.querySelector("a");
      const address = link.getAttribute("href");
      if (!address.startsWith(root)) link.setAttribute("href", root + address);
    }
  }

  /* Sphinx lists results one by one, and would go on listing those of an earlier search among those
     of a later one. So a search waits until the last has ended. */
  function searchOneAtATime() {
    const { performSearch, query: list, stopPulse } = Search;
    let isListing = false;
    let waiting = null;
    Search.performSearch = (typed) => {
      const results = document.getElementById("search-results");
      const box = results.closest("dialog")?.querySelector("input[name=q]");
      if (box) typed = box.value; // The reader may have typed on.
      if (!typed) return;
      if (isListing) {
        waiting = typed;
        return;
      }
      if (box) results.replaceChildren();
      new MutationObserver(adoptResults).observe(results, { childList: true, subtree: true });
      performSearch(typed);
    };
    Search.query = (typed) => {
      query = typed.trim().toLowerCase();
      isListing = true;
      list(typed);
      localStorage.removeItem(TERMS); // Until a result is chosen, no page should mark them.
    };
    Search.stopPulse = () => {
      stopPulse();
      const typed = waiting;
      [isListing, waiting] = [false, null];
      if (typed !== null) setTimeout(() => Search.performSearch(typed));
    };
  }

  function choose(event) {
    const link = event.target.closest?.("ul.search a");
    if (!link) return;
    const { word, marked = "" } = link.dataset;
    const choice = { page: pageOf(link), word };
    localStorage.setItem(TERMS, `${query} ${query.split(/\s+/).includes(marked) ? "" : marked}`);
    if (event.type === "click" && choice.page === pageOf(location)) {
      chosen = choice; // The word is on this page, so none will load.
      SphinxHighlight.highlightSearchWords();
    } else {
      localStorage.setItem(CHOSEN, JSON.stringify(choice));
    }
  }

  function showMatch() {
    const first = [sectionAt(document, location.hash), contentOf(document)]
      .map((scope) => scope && firstMatch(scope, [chosen?.word])?.holder)
      .find(Boolean);
    chosen = null;
    if (!first) return;
    for (let e = first; (e = e.parentElement.closest("details")); ) e.open = true;
    first.scrollIntoView({ block: "center", behavior: "instant" });
  }

  // Themes choose these colours for plain text on white: a link, code or a dark page is hard to read.
  document.head.appendChild(document.createElement("style")).textContent = `
    ul.search li p.context { color: inherit !important; overflow-wrap: anywhere; }
    span.highlighted { background: #ffe066 !important; color: #1f1f1f !important; }`;

  // A theme's drawer or search box would go on covering the place that a link in it leads to.
  addEventListener("click", (event) => {
    const link = event.target.closest?.("dialog[open] a[href]");
    if (link && pageOf(link) === pageOf(location)) link.closest("dialog").close();
  });

  const canSearch = typeof Search !== "undefined";
  if (canSearch) {
    searchOneAtATime();
    Search.makeSearchSummary = summarize;
  }
  if (typeof SphinxHighlight === "undefined") return;
  for (const type of ["click", "auxclick", "contextmenu"]) addEventListener(type, choose);
  // Where a theme searches as you type, Sphinx takes each page for the search page, and marks nothing.
  if (canSearch && !new URLSearchParams(location.search).has("q")) {
    SphinxHighlight.highlightSearchWords();
  }
  new MutationObserver((changes) => {
    const added = changes.flatMap((change) => [...change.addedNodes]);
    if (!added.some((node) => node.matches?.(".highlighted") && !node.closest(".search"))) return;
    // Until the page has loaded, the browser keeps scrolling to the section in the address.
    if (document.readyState === "complete") showMatch();
    else addEventListener("load", () => setTimeout(showMatch));
  }).observe(contentOf(document), { childList: true, subtree: true });
}, { capture: true });
