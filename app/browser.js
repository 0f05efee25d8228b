// What only the browser can do: keep a visitor's cookie, keep the history clean, and tell of a change of theme.
const YEAR = 365 * 24 * 3600;

// Streamlit opens each page at a bare address, and adds the view as a second entry, on which Back would get stuck.
const push = History.prototype.pushState;
history.pushState = (...entry) => (location.search ? push : history.replaceState).apply(history, entry);

export default function ({ data, setTriggerValue }) {
  if (data.cookie) document.cookie = `${data.cookie}; max-age=${YEAR}; path=/; samesite=lax`;

  // Charts are coloured by the script, which Streamlit does not run again for a new theme.
  const app = document.querySelector(".stApp");
  let dark = data.dark;
  const check = () => {
    const now = getComputedStyle(app).colorScheme === "dark";
    if (now !== dark) setTriggerValue("theme", (dark = now) ? "dark" : "light");
  };
  const watcher = new MutationObserver(check);
  watcher.observe(app, { attributeFilter: ["class"] });
  check();
  return () => watcher.disconnect();
}
