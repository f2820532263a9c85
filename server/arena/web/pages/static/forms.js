// Sends each <form data-method="METHOD" action="api/..."> to the API, and then reloads the page.
//
// The body is a JSON object of the named fields that are not empty. A name that ends in [] gives a list, and
// a number input gives a number. With a file input, the file is the body, and the fields are the query.
// - data-bearer, on an input: its value is sent as the bearer token.
// - data-confirm, on the form: a question that the user must confirm first.
// - data-result-event, on the form: the form gets a "result" event with the response, instead of a reload.

const csrfToken = document.querySelector("meta[name=csrf-token]")?.content;

function readFields(form, submitter) {
  const fields = {};
  for (const [name, text] of new FormData(form, submitter)) {
    if (text === "") continue;
    const value = form.elements.namedItem(name).type === "number" ? Number(text) : text;
    const listName = name.endsWith("[]") && name.slice(0, -2);
    if (listName) fields[listName] = [...(fields[listName] ?? []), value];
    else fields[name] = value;
  }
  return fields;
}

function sendForm(form, submitter) {
  const url = new URL(form.getAttribute("action"), document.baseURI);
  const fields = readFields(form, submitter);
  const headers = csrfToken ? { "X-CSRF-Token": csrfToken } : {};
  const bearerToken = form.querySelector("[data-bearer]")?.value.trim();
  // A header cannot hold every character, and no valid token has the ones that are replaced.
  if (bearerToken) headers.Authorization = `Bearer ${bearerToken.replace(/[^\x20-\xff]/g, "?")}`;
  const file = form.querySelector("[type=file]")?.files[0];
  if (file) url.search = new URLSearchParams({ ...fields, filename: file.name });
  headers["Content-Type"] = file ? "application/octet-stream" : "application/json";
  return fetch(url, { method: form.dataset.method, headers, body: file ?? JSON.stringify(fields) });
}

/** Return the message to show in the form, or "" after a success. */
async function submitForm(form, submitter) {
  const response = await sendForm(form, submitter);
  if (response.status === 401 && csrfToken && !form.querySelector("[data-bearer]")) {
    return "Your session has ended. Reload the page to sign in again.";
  }
  if (!response.ok) {
    const { detail } = await response.json().catch(() => ({ detail: `HTTP status ${response.status}` }));
    return detail[0].toUpperCase() + detail.slice(1);
  }
  if ("resultEvent" in form.dataset) {
    form.dispatchEvent(new CustomEvent("result", { bubbles: true, detail: await response.json() }));
  } else {
    location.reload();
  }
  return "";
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.dataset.method) return;
  event.preventDefault();
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  const alert = form.querySelector("[role=alert]");
  alert.textContent = "";
  form.ariaBusy = "true";
  alert.textContent = await submitForm(form, event.submitter).catch(() => "The arena did not respond. Try again.");
  form.ariaBusy = null;
});
