// Everything also works without this script, with Tab and Enter.
const all = (selector) => [...document.querySelectorAll(selector)];

function move(by) {
  const rows = all("[data-row]").filter((row) => row.checkVisibility?.() ?? true);
  const here = document.activeElement;
  const at = rows.findLastIndex((row) => row.contains(here));
  rows[Math.max(0, Math.min(rows.length - 1, at + by))]?.focus();
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const bound = all("[data-key]").find((element) => element.dataset.key === event.key);
  if (event.key === "j" || event.key === "k") move(event.key === "j" ? 1 : -1);
  else if (bound?.matches("input")) { bound.focus(); bound.select(); }
  else if (bound) bound.click();
  else return;
  event.preventDefault();
});

function openTarget() {
  const target = document.querySelector("details:target");
  if (target) { target.open = true; target.querySelector("summary").focus(); }
}
addEventListener("load", openTarget);
addEventListener("hashchange", openTarget);
