// On a phone, site.css stacks the cells of each row. Each then needs the name of its column.
for (const table of document.querySelectorAll("article table.table:not(.nbpress-status)")) {
  const names = [...table.querySelectorAll("thead th")].map((cell) => cell.textContent.trim());
  table.classList.add("stacks");
  for (const cell of table.querySelectorAll("tbody td:not(:first-child)")) {
    const name = names[cell.cellIndex];
    if (name && cell.textContent.trim() && names.length > 2) cell.dataset.column = name;
  }
}
