// Under `simcse report --watch`, the command keeps a small script beside the page. Loading it needs no server.
import { element, wholePage } from "./basics.js";

const SECONDS_BETWEEN_LOOKS = 2, SECONDS_UNTIL_STALE = 120;

function load(file) {
  const script = element("script", { src: `${file}?${Date.now()}` });
  script.onload = script.onerror = () => script.remove();
  document.head.append(script);
}

function onNews({ version, written, studies }) {
  if (version !== (document.documentElement.dataset.version ?? "")) load("update.js");
  const isStale = Date.now() / 1000 - written > SECONDS_UNTIL_STALE;
  for (const line of document.querySelectorAll("#progress [data-study]")) {
    if (!(line.dataset.study in studies)) continue;
    const { share, text } = studies[line.dataset.study];
    line.querySelector("progress").value = share;
    line.querySelector("span").textContent = isStale
      ? `${text}. No news since ${new Date(written * 1000).toLocaleString()}`
      : text;
  }
}

/** `update` is called with each newer version of the page. */
export function watch(update) {
  if (!document.documentElement.dataset.version) return;
  globalThis.onNews = onNews;
  globalThis.onPage = (html) => {
    const newer = new DOMParser().parseFromString(html, "text/html"), { version } = newer.documentElement.dataset;
    if (version) document.documentElement.dataset.version = version;
    else delete document.documentElement.dataset.version;
    update(newer);
  };
  const look = () => load("news.js");
  wholePage.then(look).then(() => setInterval(look, 1000 * SECONDS_BETWEEN_LOOKS));
}
