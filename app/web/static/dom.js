// Strings become text nodes, so nothing from a file or a server is ever read as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

/** The first cell of each row heads it. */
export function table(header, rows) {
  const head = (text, scope) => element("th", { scope }, text);
  const line = ([first, ...cells]) => element("tr", {}, head(first, "row"), ...cells.map((cell) => element("td", {}, cell)));
  return element(
    "table",
    {},
    element("thead", {}, element("tr", {}, ...header.map((text) => head(text, "col")))),
    element("tbody", {}, ...rows.map(line)),
  );
}
