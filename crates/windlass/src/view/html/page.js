"use strict";
const all = (selector) => [...document.querySelectorAll(selector)];
const [tools, search, found, only] = ["tools", "search", "found", "only"].map((id) => document.getElementById(id));
let site = null;

// Shows what has every word of the search and is at the chosen site.
function refresh() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const has = (node, how) => words[how]((word) => node.textContent.toLowerCase().includes(word));
  const isElsewhere = (node) => site !== null && node.dataset.sites && !JSON.parse(node.dataset.sites).includes(site);
  const isFiltered = words.length > 0 || site !== null;
  for (const node of all("[data-sites]")) node.hidden = isElsewhere(node);
  for (const node of all("[data-item]")) node.hidden = isElsewhere(node) || !has(node, "every");
  for (const node of all(".line, .names li, .resource")) node.classList.toggle("hit", has(node, "some"));
  for (const fold of all("details")) {
    if (isFiltered && (fold.matches(".more") || fold.querySelector(".hit"))) fold.open = true;
  }
  document.body.classList.toggle("filtered", isFiltered);
  found.value = isFiltered ? `${all("[data-item]:not([hidden])").length} of ${all("[data-item]").length}` : "";
  only.hidden = site === null;
  only.textContent = `Only ${site} ×`;
  for (const tile of all(".tile")) {
    tile.disabled = false;
    tile.ariaPressed = tile.value === site;
    // One stop for the Tab key, however many sites there are. The arrow keys do the rest.
    tile.tabIndex = (site === null ? !tile.previousElementSibling : tile.value === site) ? 0 : -1;
  }
}

search.addEventListener("input", refresh);
document.addEventListener("click", ({ target }) => {
  const tile = target.closest(".tile");
  if (tile || target === only) {
    site = tile && tile.value !== site ? tile.value : null;
    refresh();
  }
  if (target.matches("#fold, #unfold")) for (const fold of all("details")) fold.open = target.id === "unfold";
  if (target.matches(".effect a")) document.querySelector(target.hash).open = true;
});
document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  let next = key === "/" && target !== search ? search : null;
  if (target.matches(".tile")) {
    const tiles = [...target.parentNode.children];
    const columns = tiles.filter((tile) => tile.offsetTop === tiles[0].offsetTop).length;
    next ??= tiles[tiles.indexOf(target) + { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[key]];
  }
  if (key === "Escape") {
    [search.value, site] = ["", null];
    refresh();
  } else if (next) {
    event.preventDefault();
    next.focus();
  }
});
tools.hidden = false;
refresh();
