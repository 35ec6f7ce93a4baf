// Under `simcse report --watch`, the command keeps a small script beside the page. Loading it needs no server.
import { element, wholePage } from "./basics.js";

const SECONDS_BETWEEN_LOOKS = 2, SECONDS_UNTIL_STALE = 120;

function onNews({ version, written, studies }) {
  if (version !== document.documentElement.dataset.version) {
    sessionStorage.setItem("scrolled", scrollY);
    location.reload();
    return;
  }
  const isStale = Date.now() / 1000 - written > SECONDS_UNTIL_STALE;
  for (const line of document.querySelectorAll("#progress [data-study]")) {
    const { share, text } = studies[line.dataset.study];
    line.querySelector("progress").value = share;
    line.querySelector("span").textContent = isStale
      ? `${text}. No news since ${new Date(written * 1000).toLocaleString()}`
      : text;
  }
}

/** Returns how far the page was scrolled, if it has just reloaded itself. */
export function watch() {
  if (document.documentElement.dataset.version) {
    globalThis.onNews = onNews;
    const look = () => {
      const script = element("script", { src: `news.js?${Date.now()}` });
      script.onload = script.onerror = () => script.remove();
      document.head.append(script);
    };
    wholePage.then(look).then(() => setInterval(look, 1000 * SECONDS_BETWEEN_LOOKS));
  }
  if (performance.getEntriesByType("navigation")[0]?.type !== "reload") return 0;
  const scrolled = Number(sessionStorage.getItem("scrolled"));
  sessionStorage.removeItem("scrolled");
  return scrolled;
}
