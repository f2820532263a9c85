// The join page's registration result and copy buttons. forms.js sends the form.

// sessionStorage keeps the key across reloads and navigation, until the tab is closed.
const STORAGE_KEY = `cogmatch registration ${document.baseURI}`;
const form = document.getElementById("register");
const issuedPanel = document.getElementById("issued");

function copyCommand({ target: button }) {
  getSelection().selectAllChildren(button.previousElementSibling);
  // navigator.clipboard is unavailable over plain HTTP, which is usual on a classroom's network.
  button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

/** Show `registration`, or the form if it is null. */
function showRegistration(registration) {
  for (const element of document.querySelectorAll("[data-key]")) element.textContent = registration?.key ?? "YOUR_KEY";
  document.getElementById("owner-name").textContent = registration?.owner ?? "";
  form.hidden = registration !== null;
  issuedPanel.hidden = registration === null;
}

function storeKey({ detail: { key, owner } }) {
  showRegistration({ key, owner });
  issuedPanel.focus();
  sessionStorage.setItem(STORAGE_KEY, JSON.stringify({ key, owner }));
}

function forgetKey() {
  showRegistration(null);
  form.reset();
  form.owner.focus();
  sessionStorage.removeItem(STORAGE_KEY);
}

for (const button of document.querySelectorAll("[data-copy]")) button.addEventListener("click", copyCommand);
if (form) {
  form.addEventListener("result", storeKey);
  document.getElementById("forget").addEventListener("click", forgetKey);
  showRegistration(JSON.parse(sessionStorage.getItem(STORAGE_KEY)));
}
