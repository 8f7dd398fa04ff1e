// Shows the candidate that was clicked. Its markup is already in the page, escaped, in a template.
const panel = document.getElementById("agent");

function show(id) {
  panel.replaceChildren(document.getElementById(`agent-${id}`).content.cloneNode(true));
  panel.scrollTop = 0;
  for (const button of document.querySelectorAll("[data-show]")) {
    button.setAttribute("aria-pressed", button.dataset.show === id);
    button.disabled = !document.getElementById(`agent-${button.dataset.show}`);
  }
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-show]");
  if (!button) return;
  show(button.dataset.show);
  if (getComputedStyle(panel).position !== "sticky") panel.scrollIntoView();
});

const first = document.querySelector("template");
if (first) show(first.id.replace("agent-", ""));
