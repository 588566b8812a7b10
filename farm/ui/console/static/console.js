// Keeps a live page up to date, raises notifications, and keeps drafts. Every page works without it.

const main = document.getElementById("main");
const PATIENCE_MS = 10000;

// Replace only what has changed, so that the focus and the scroll position stay.
function update(old, fresh) {
  if (old.isEqualNode(fresh)) return old;
  if (!old.hasAttribute("data-parts")) {
    old.replaceWith(fresh);
    return fresh;
  }
  const parts = [...fresh.children];
  const wanted = new Set(parts.map((part) => part.id));
  for (const part of [...old.children]) if (!wanted.has(part.id)) part.remove();
  const known = new Map([...old.children].map((part) => [part.id, part]));
  let previous = null;
  for (const part of parts) {
    const shown = known.has(part.id) ? update(known.get(part.id), part) : part;
    const next = previous ? previous.nextElementSibling : old.firstElementChild;
    if (shown !== next) old.insertBefore(shown, next);
    previous = shown;
  }
  return old;
}

function alerts() {
  return new Set([...main.querySelectorAll("[data-alert]")].map((part) => part.dataset.alert));
}

function announce(texts) {
  if (!texts.length) return;
  const more = texts.length > 3 ? [`And ${texts.length - 3} more.`] : [];
  const body = [...texts.slice(0, 3), ...more].join("\n");
  document.getElementById("announcer").textContent = body;
  if (window.Notification?.permission !== "granted") return;
  try {
    new Notification("feedaudit needs a person", { body, requireInteraction: true });
  } catch {
    // Browsers on phones allow this only to a service worker.
  }
}

async function fetchPage() {
  const response = await fetch(main.dataset.address, { signal: AbortSignal.timeout(PATIENCE_MS) });
  const text = await response.text();
  const page = new DOMParser().parseFromString(text, "text/html");
  if (response.ok) return page;
  throw new RangeError(page.getElementById("problem")?.textContent ?? text, { cause: response.status });
}

async function follow() {
  const lost = document.getElementById("lost");
  let heard = new Date();
  const refusal = document.getElementById("refusal");
  if (refusal) {
    // This page came as the answer to a press, which a reload would send again.
    history.replaceState(null, "", main.dataset.address);
    setTimeout(() => refusal.remove(), 2 * PATIENCE_MS);
  }
  main.addEventListener("submit", (event) => event.submitter.setAttribute("aria-busy", "true"));
  for (;;) {
    await new Promise((wake) => setTimeout(wake, 1000 * main.dataset.every));
    try {
      const page = await fetchPage();
      const [before, focused] = [alerts(), document.activeElement.id];
      update(main, page.getElementById("main"));
      if (focused && document.activeElement.id !== focused) {
        document.getElementById(focused)?.focus({ preventScroll: true });
      }
      document.title = page.title;
      announce([...alerts()].filter((text) => !before.has(text)));
      lost.hidden = true;
      heard = new Date();
    } catch (error) {
      const why = error instanceof RangeError ? error.message : "The console does not answer.";
      const ended = error.cause === 401;
      const news = ended ? "Your link has been ended" : "Contact is lost";
      const advice = ended ? "Ask for a new one. This page is out of date." : `${why} The page keeps trying.`;
      const text = `${news}. ${advice} It shows the state at ${heard.toLocaleString()}.`;
      if (lost.textContent !== text) lost.textContent = text;
      document.title = `${news} · feedaudit`;
      if (lost.hidden) announce([`${news}.`]);
      lost.hidden = false;
    }
  }
}

function offerNotifications(button) {
  const words = { default: "Notify me", granted: "Notifications are on", denied: "Notifications are blocked" };
  const show = () => {
    const possible = window.isSecureContext && window.Notification;
    button.textContent = possible ? words[Notification.permission] : "Notifications need an SSH tunnel";
    button.disabled = !possible || Notification.permission !== "default";
    button.hidden = false;
  };
  button.addEventListener("click", () => Notification.requestPermission().then(show));
  show();
}

// What is typed and not yet sent outlasts a visit to another page.
function keepDraft(form) {
  const key = `${form.getAttribute("action")} ${form.dataset.draft}`;
  const fields = [...form.elements].filter((field) => field.name && field.type !== "hidden");
  const part = (field) => (field.type === "checkbox" ? "checked" : "value");
  const draft = JSON.parse(sessionStorage.getItem(key));
  for (const field of fields) {
    if (draft?.[field.name] === undefined) continue;
    field[part(field)] = draft[field.name];
    if (draft[field.name]) field.closest("details")?.setAttribute("open", "");
  }
  document.getElementById("draft").hidden = !draft;
  const keep = () => {
    const typed = fields.map((field) => [field.name, field[part(field)]]);
    sessionStorage.setItem(key, JSON.stringify(Object.fromEntries(typed)));
  };
  if (document.getElementById("problem")) keep();
  form.addEventListener("input", keep);
  form.addEventListener("submit", () => sessionStorage.removeItem(key));
}

// The second half of a double click may land on the next page, where Pause has replaced Resume.
main.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("[data-every] :is(a, button), .danger")) event.preventDefault();
});

if (main.dataset.every) follow();
document.querySelectorAll("[data-draft]").forEach(keepDraft);
document.querySelectorAll("#notify").forEach(offerNotifications);
