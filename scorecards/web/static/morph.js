// Makes what is on the page equal to new HTML. An element that is still there is left in place,
// and so keeps its focus, and whatever is typed in it.

export function morph(element, html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  morphChildren(element, template.content);
}

function morphChildren(element, wanted) {
  const own = [...element.childNodes];
  const given = [...wanted.childNodes];
  given.forEach((node, n) => (own[n] ? morphNode(own[n], node) : element.append(node)));
  own.slice(given.length).forEach((node) => node.remove());
}

function morphNode(node, wanted) {
  if (node.nodeName !== wanted.nodeName || node.id !== wanted.id) {
    node.replaceWith(wanted);
  } else if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.data !== wanted.data) node.data = wanted.data;
  } else if (node.nodeName !== "FORM") {
    for (const name of node.getAttributeNames()) {
      if (!wanted.hasAttribute(name)) node.removeAttribute(name);
    }
    for (const { name, value } of wanted.attributes) {
      if (node.getAttribute(name) !== value) node.setAttribute(name, value);
    }
    morphChildren(node, wanted);
  }
}
