for (const button of document.querySelectorAll(".command button")) {
  button.addEventListener("click", async () => {
    const text = button.parentElement.querySelector("code, pre");
    try {
      await navigator.clipboard.writeText(text.textContent);
      button.textContent = "Copied";
    } catch {
      // A page served without TLS has no clipboard.
      button.parentElement.querySelector("details")?.setAttribute("open", "");
      getSelection().selectAllChildren(text);
      button.textContent = "Selected";
    }
  });
}
document.getElementById("filter")?.addEventListener("input", (event) => {
  const words = event.target.value.toLowerCase().split(/\s+/);
  for (const card of document.querySelectorAll(".finding")) {
    const text = card.firstElementChild.textContent.toLowerCase();
    card.hidden = !words.every((word) => text.includes(word));
  }
});
