// Keeps a live page up to date, raises notifications, and gives labelling its keys.
// Every page works without it, except for those three.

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
  const response = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) });
  const text = await response.text();
  const page = new DOMParser().parseFromString(text, "text/html");
  if (response.ok) return page;
  throw new RangeError(page.getElementById("problem")?.textContent ?? text);
}

async function follow() {
  const lost = document.getElementById("lost");
  let heard = new Date();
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
      const text = `Contact is lost. ${why} This page shows the state at ${heard.toLocaleString()}, and keeps trying.`;
      if (lost.textContent !== text) lost.textContent = text;
      document.title = "Contact is lost · feedaudit";
      if (lost.hidden) announce(["Contact with the console is lost."]);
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

function useKeys(form) {
  // A key that is pressed before the next item is shown must not answer it, or this one again.
  let sent = false;
  form.addEventListener("submit", (event) => (sent ? event.preventDefault() : (sent = true)));
  window.addEventListener("pageshow", () => (sent = false));
  document.addEventListener("keydown", (event) => {
    if (event.repeat || event.altKey || ((event.ctrlKey || event.metaKey) && event.key !== "z")) return;
    for (const button of form.querySelectorAll("[aria-keyshortcuts]")) {
      const keys = button.getAttribute("aria-keyshortcuts").toLowerCase().split(" ");
      if (keys.includes(event.key.toLowerCase())) {
        event.preventDefault();
        button.click();
      }
    }
  });
}

if (main.dataset.every) follow();
document.querySelectorAll("#notify").forEach(offerNotifications);
document.querySelectorAll("[data-keys]").forEach(useKeys);
