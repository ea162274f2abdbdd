const rows = [...document.getElementById("rows").rows];
const texts = rows.map(row => [...row.cells].map(cell => cell.textContent).join(" ").toLowerCase());
document.getElementById("search").addEventListener("input", event => {
  const words = event.target.value.toLowerCase().split(/\s+/).filter(Boolean);
  rows.forEach((row, i) => { row.hidden = !words.every(word => texts[i].includes(word)); });
  const shown = rows.filter(row => !row.hidden).length;
  document.getElementById("found").value = words.length ? `${shown} of ${rows.length}` : "";
});
