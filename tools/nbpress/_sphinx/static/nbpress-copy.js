/* sphinx-copybutton copies through a hidden text field, and the keyboard's focus is lost with it. */
addEventListener("click", (event) => {
  const button = event.target.closest?.("button.copybtn");
  if (button && event.detail === 0) setTimeout(() => button.focus({ preventScroll: true }));
});
