// The play page: opens the visitor's seat, or first shows a link for each invited person.

// sessionStorage keeps the links across reloads and navigation, until the match starts.
const STORAGE_KEY = `cogmatch invitations ${document.baseURI}`;
const form = document.getElementById("new-match");
const panel = document.getElementById("invitations");

/** Each further person takes one opponent's seat. */
function updateOpponentFields() {
  const fields = [...form.querySelectorAll("[name='opponents[]']")];
  for (const [index, field] of fields.entries()) {
    field.disabled = field.parentElement.hidden = index > fields.length - form.elements.people.value;
  }
}

function createInvitation(url, index) {
  const row = panel.querySelector("template").content.cloneNode(true);
  const input = Object.assign(row.querySelector("input"), { value: url, ariaLabel: `Link for person ${index + 2}` });
  row.querySelector("button").addEventListener("click", ({ target: button }) => {
    input.select();
    // navigator.clipboard is unavailable over plain HTTP.
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  });
  return row;
}

function showInvitations({ urls: [ownUrl, ...otherUrls], startsAt }) {
  panel.querySelector(".fields").replaceChildren(...otherUrls.map(createInvitation));
  document.getElementById("own-seat").href = ownUrl;
  document.getElementById("start-time").textContent = new Date(startsAt).toLocaleTimeString([], { timeStyle: "short" });
  panel.hidden = false;
}

form.addEventListener("result", ({ detail: match }) => {
  const urls = match.seats.map((seat) => seat.browser_url);
  if (urls.length === 1) return location.assign(urls[0]);
  const invitations = { urls, startsAt: Date.now() + match.connect_timeout_seconds * 1000 };
  showInvitations(invitations);
  panel.focus();
  sessionStorage.setItem(STORAGE_KEY, JSON.stringify(invitations));
});
form.elements.people.addEventListener("input", updateOpponentFields);
updateOpponentFields();
const stored = JSON.parse(sessionStorage.getItem(STORAGE_KEY));
if (stored?.startsAt > Date.now()) showInvitations(stored);
