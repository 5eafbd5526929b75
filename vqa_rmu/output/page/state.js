// The URL fragment is `#INDEX?QUERY`: the open video, if any, and the state of the lists.
// A reload or a copied link therefore restores both.
const viewState = new URLSearchParams(location.hash.replace(/^[^?]*/, ""));
const getVideoIndex = () => location.hash.match(/^#(\d+)(\?|$)/)?.[1] ?? "";

// Applies `changes` to `viewState` and to the URL. An empty value removes its key.
function saveViewState(changes = {}) {
  for (const [key, value] of Object.entries(changes)) {
    if (value === "") viewState.delete(key);
    else viewState.set(key, value);
  }
  const query = viewState.toString(), fragment = getVideoIndex() + (query && `?${query}`);
  if (fragment !== location.hash.slice(1)) history.replaceState(null, "", `#${fragment}`);
}

// Returns the integer at `key` if it is in [0, count), and otherwise `fallback`.
function getSavedIndex(key, count, fallback = 0) {
  const text = viewState.get(key) ?? "";
  return /^\d+$/.test(text) && +text < count ? +text : fallback;
}
