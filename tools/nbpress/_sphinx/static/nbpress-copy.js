/* sphinx-copybutton copies through a hidden text field, and the keyboard's focus is lost with it. */
addEventListener("click", (event) => {
  const button = event.target.closest?.("button.copybtn");
  if (button && event.detail === 0) setTimeout(() => button.focus({ preventScroll: true }));
});

/* A session's outputs are not copied. Their line ends go with them, or they would be empty lines. */
for (const output of document.querySelectorAll(".highlight .gp ~ .go")) {
  const next = output.nextSibling;
  if (next?.data?.startsWith("\n")) {
    output.append("\n");
    next.data = next.data.slice(1);
  }
}
