/* Sphinx's search, mended: excerpts show the word that was sought, and a result opens at it. */
addEventListener("DOMContentLoaded", () => {
  "use strict";
  if (window.nbpressSearch) return;
  window.nbpressSearch = true;

  const TERMS = "sphinx_highlight_terms"; // Where Sphinx's search keeps the words as typed.
  const NOT_TEXT = `script, style, button, .headerlink, .prompt, .nbpress-toolbar,
    .nbpress-explanation, .onlyprint`;
  const BLOCK = "p, pre, li, dt, dd, h1, h2, h3, h4, h5, h6, div";
  const AROUND = 110;

  // Some themes count their menus as part of role=main.
  const contentOf = (page) =>
    ["[role=main] article", "[role=main]", "body"].map((s) => page.querySelector(s)).find(Boolean);

  const sectionAt = (page, hash) => page.getElementById(decodeURIComponent(hash.slice(1)));

  function firstMatch(root, words) {
    for (const word of words) {
      const walker = root.ownerDocument.createTreeWalker(root, NodeFilter.SHOW_TEXT);
      for (let node; (node = walker.nextNode()); ) {
        if (node.data.toLowerCase().includes(word)) return { word, holder: node.parentElement };
      }
    }
    return null;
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
    const typed = (localStorage.getItem(TERMS) || "").split(" ").filter(Boolean);
    // A stem's last letter may be in no word of the page, as "librari" for "library".
    const words = [...typed, ...stems, ...[...stems].map((stem) => stem.slice(0, -1))];
    const match = firstMatch(scope, words.filter(Boolean));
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
      const terms = [...new Set([...typed, match.word])].join(" ");
      for (const event of ["click", "auxclick", "contextmenu"]) {
        link.addEventListener(event, () => localStorage.setItem(TERMS, terms));
      }
      link.addEventListener("click", () => {
        if (link.pathname !== location.pathname) return;
        link.closest("dialog")?.close(); // The word is on this page, so none will load.
        SphinxHighlight.highlightSearchWords();
      });
    });
    return summary;
  }

  function showFirstHighlight() {
    const first = [sectionAt(document, location.hash), contentOf(document)]
      .flatMap((scope) => [...(scope?.querySelectorAll(".highlighted") || [])])
      .find((element) => !element.closest(NOT_TEXT));
    if (!first) return;
    for (let e = first; (e = e.parentElement.closest("details")); ) e.open = true;
    first.scrollIntoView({ block: "center", behavior: "instant" });
  }

  // Themes choose these colours for plain text on white: a link, code or a dark page is hard to read.
  document.head.appendChild(document.createElement("style")).textContent = `
    ul.search li p.context { color: inherit !important; overflow-wrap: anywhere; }
    span.highlighted { background: #ffe066 !important; color: #1f1f1f !important; }`;

  const canSearch = typeof Search !== "undefined";
  if (canSearch) Search.makeSearchSummary = summarize;
  if (typeof SphinxHighlight === "undefined") return;
  // Where a theme searches as you type, Sphinx takes each page for the search page, and marks nothing.
  if (canSearch && !new URLSearchParams(location.search).has("q")) {
    SphinxHighlight.highlightSearchWords();
  }
  new MutationObserver((changes) => {
    const added = changes.flatMap((change) => [...change.addedNodes]);
    if (!added.some((node) => node.matches?.(".highlighted") && !node.closest(".search"))) return;
    // Until the page has loaded, the browser keeps scrolling to the section in the address.
    if (document.readyState === "complete") showFirstHighlight();
    else addEventListener("load", () => setTimeout(showFirstHighlight));
  }).observe(contentOf(document), { childList: true, subtree: true });
});
