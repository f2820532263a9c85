// Shows a rotated key, which the arena returns only once.

document.addEventListener("result", ({ target: form, detail: issued }) => {
  form.reset();
  form.querySelector("output").textContent = `The new key of ${issued.owner}, shown only once: ${issued.key}`;
});
