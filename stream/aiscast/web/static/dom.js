// Everything on the page is built here, from elements and text nodes: no string is parsed as HTML.

const SVG_TAGS = new Set(["svg", "path", "rect", "line", "text", "circle"]);

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** `h("td.number", {title: "..."}, "text", child)`. The attributes are optional. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) element.setAttribute("class", classes.join(" "));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value != null) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

/** Change only what differs, so that a click, the focus and the scroll position survive. */
export function render(parent, ...children) {
  const wanted = present(children).map((child) => (child instanceof Node ? child : new Text(child)));
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
  wanted.forEach((node, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(node);
    else if (old.isEqualNode(node)) return;
    else if (old.nodeName !== node.nodeName || node instanceof Text) old.replaceWith(node);
    else {
      for (const name of old.getAttributeNames()) {
        if (!node.hasAttribute(name)) old.removeAttribute(name);
      }
      for (const { name, value } of node.attributes) old.setAttribute(name, value);
      render(old, ...node.childNodes);
    }
  });
}

export const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);
