// Marks the turn that the replay was sent to, and keeps both in view.

const turnList = document.getElementById("turns");
const getCurrentTurn = () => turnList.querySelector("[aria-current]");

turnList.addEventListener("click", ({ target }) => {
  const link = target.closest("a");
  if (!link) return;
  getCurrentTurn()?.removeAttribute("aria-current");
  link.closest("li").ariaCurrent = "true";
  document.querySelector("iframe").scrollIntoView({ block: "nearest" });
});
turnList.scrollTop = getCurrentTurn()?.offsetTop ?? 0;
