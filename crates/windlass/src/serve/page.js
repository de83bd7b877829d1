// Keeps the page current. Only the parts that changed are replaced, so what the reader has opened stays open.
(() => {
  const parts = (page) => [...page.querySelectorAll("[data-live]")];
  const shown = new Map(parts(document).map((part) => [part.id, part.innerHTML]));
  let edition = "";

  async function update() {
    const headers = { "If-None-Match": edition };
    const reply = await fetch(location.pathname, { headers, signal: AbortSignal.timeout(10000) });
    if (reply.status === 304) return;
    if (!reply.ok) throw new Error(reply.statusText);
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    edition = reply.headers.get("ETag") ?? "";
    document.title = page.title;
    for (const part of parts(page).filter((part) => shown.get(part.id) !== part.innerHTML)) {
      shown.set(part.id, part.innerHTML);
      document.getElementById(part.id).replaceWith(part);
    }
    refresh();
  }

  async function tick() {
    // A forgotten tab must not keep the agent reading the sites' health.
    if (!document.hidden) {
      document.getElementById("away").hidden = await update().then(() => true, () => false);
    }
    setTimeout(tick, 2000);
  }
  setTimeout(tick, 2000);
})();
