// Makes and updates elements. Text is only ever set as text, and only if it has changed: that keeps
// a refresh cheap, and a selection alive.

export const byId = (id) => document.getElementById(id);

export function element(tag, className = "", ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

export function setAttribute(target, name, value) {
  if (target.getAttribute(name) !== String(value)) target.setAttribute(name, value);
}

/** Sets a CSS variable to a share from 0 to 1. */
export function setShare(target, name, share) {
  target.style.setProperty(`--${name}`, `${Math.round(share * 100)}%`);
}

/** Gives `parent` one child for each item, and keeps those that it has. */
export function fill(parent, items, make, update) {
  while (parent.children.length > items.length) parent.lastChild.remove();
  while (parent.children.length < items.length) parent.append(make());
  items.forEach((item, place) => update(parent.children[place], item));
}

/**
 * A column has a `title`, and a `text` for each row. It may have a `meter` of two shares, be
 * `words` rather than figures, and be left out unless `when` holds for some row.
 */
export function table(target, allColumns, rows) {
  const columns = allColumns.filter(({ when }) => !when || rows.some(when));
  const titles = columns.map((it) => it.title).join();
  if (target.dataset.titles !== titles) {
    target.dataset.titles = titles;
    const head = element("tr", "", ...columns.map((it) => element("th", styleOf(it), it.title)));
    target.replaceChildren(element("thead", "", head), element("tbody"));
  }
  const makeRow = () => element("tr", "", ...columns.map((it) => element("td", styleOf(it))));
  fill(target.tBodies[0], rows, makeRow, (line, row) => {
    columns.forEach(({ text, meter }, place) => {
      setText(line.cells[place], text(row));
      // A long name is cut short.
      if (columns[place].words) setAttribute(line.cells[place], "title", text(row));
      if (!meter) return;
      const [busy, backpressured] = meter(row);
      setShare(line.cells[place], "first", busy);
      setShare(line.cells[place], "both", busy + backpressured);
    });
  });
}

const styleOf = (column) => (column.meter ? "meter" : column.words ? "words" : "");
