// Places in the page, as `#view?name=value`.

/**
 * @param {string} view
 * @param {Record<string, string>} query
 */
export const link = (view, query = {}) => `#${view}?${new URLSearchParams(query)}`.replace(/\?$/, "");

/**
 * @param {string} name
 * @param {Record<string, string>} query
 */
export const sandboxLink = (name, query = {}) => link("sandbox", { name, ...query });

export function here() {
  const [, view, query] = /^#?([^?]*)(.*)$/.exec(location.hash) ?? [];
  return { view: view || "overview", query: new URLSearchParams(query) };
}
