// Places in the page, as `#view?name=value`.

/**
 * @param {string} view
 * @param {Record<string, string>} query
 */
export const link = (view, query = {}) => `#${view}?${new URLSearchParams(query)}`.replace(/\?$/, "");

/**
 * By id, since each tenant has names of its own.
 * @param {string} id
 * @param {Record<string, string>} query
 */
export const sandboxLink = (id, query = {}) => link("sandbox", { id, ...query });

export function here() {
  const [, view, query] = /^#?([^?]*)(.*)$/.exec(location.hash) ?? [];
  return { view: view || "overview", query: new URLSearchParams(query) };
}
