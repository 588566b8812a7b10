// Sends a labeller's answers until they are saved, and gives the buttons their keys.
// Without it, the page is a plain form.

(() => {
  const SLOW_MS = 2000, GIVE_UP_MS = 8000, AGAIN_MS = 2000, PICTURE_MS = 3000;
  // The next question waits this long, so that a double press cannot answer what nobody has seen.
  const DOUBLE_CLICK_MS = 500, DOUBLE_KEY_MS = 250;
  const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));
  let unsaved = false, busy = false, clicked = false;

  function warn(text) {
    const banner = document.getElementById("saving");
    banner.textContent = text;
    banner.hidden = false;
  }

  // The page that follows. The console takes the same form twice without harm.
  async function send(address, body) {
    for (;;) {
      let why = "The console does not answer.";
      try {
        const signal = AbortSignal.timeout(GIVE_UP_MS);
        const response = await fetch(address, { method: "POST", body, signal });
        const text = await response.text();
        const page = new DOMParser().parseFromString(text, "text/html");
        if (page.getElementById("answer") || (response.status === 404 && page.getElementById("problem"))) return page;
        why = page.getElementById("problem")?.textContent ?? ([401, 403].includes(response.status) ? text : why);
      } catch {
        // It stalled, or the connection is lost.
      }
      warn(`Your last answer may not be saved yet. ${why} Keep this page open: it keeps trying.`);
      await sleep(AGAIN_MS);
    }
  }

  async function submit(form, button) {
    const body = new URLSearchParams(new FormData(form));
    body.set(button.name, button.value);
    const pause = sleep(clicked ? DOUBLE_CLICK_MS : DOUBLE_KEY_MS);
    const slow = setTimeout(() => warn("Saving your answer is taking long. Keep this page open."), SLOW_MS);
    const focused = !clicked && document.activeElement === button;
    button.classList.add("pressed");
    for (const one of form.querySelectorAll("button")) one.disabled = true;
    const page = await send(form.getAttribute("action"), body);
    clearTimeout(slow);
    unsaved = false;
    const fresh = document.importNode(page.getElementById("main"), true);
    const picture = fresh.querySelector("img")?.decode().catch(() => {});
    await Promise.all([pause, Promise.race([picture, sleep(PICTURE_MS)])]);
    document.getElementById("main").replaceWith(fresh);
    if (fresh.querySelector("[name=item]")?.value !== body.get("item")) scrollTo(0, 0);
    const same = [...fresh.querySelectorAll("button:enabled")].find((one) => one.value === button.value);
    ((focused && same) || fresh.querySelector("h1")).focus({ preventScroll: true });
  }

  document.addEventListener("click", (event) => {
    clicked = event.detail > 0;
    // The second half of a slow double click.
    if (event.detail > 1 && event.target.closest("#answer button")) event.preventDefault();
  });

  document.addEventListener("submit", (event) => {
    event.preventDefault();
    if (busy) return;
    busy = unsaved = true;
    submit(event.target, event.submitter).finally(() => (busy = false));
  });

  document.addEventListener("keydown", (event) => {
    if (event.repeat && event.target.closest("button")) event.preventDefault();
    // Where a keyboard has no Latin letters, or digits only with Shift, a key goes by its place.
    const latin = /^[a-z0-9]$/i.test(event.key);
    const key = (latin ? event.key : event.code.replace(/^(Key|Digit)/, "")).toLowerCase();
    if (event.repeat || event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z")) return;
    for (const button of document.querySelectorAll("#answer [aria-keyshortcuts]")) {
      if (button.getAttribute("aria-keyshortcuts").toLowerCase().split(" ").includes(key)) {
        event.preventDefault();
        button.click();
      }
    }
  });

  window.addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
})();
