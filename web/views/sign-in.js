// Asks for a token, when the link had none or it is no longer valid.
import { setToken } from "../lib/api.js";
import { h } from "../lib/dom.js";

/**
 * @param {boolean} wasSignedIn
 * @param {() => void} done
 */
export function signIn(wasSignedIn, done) {
  const token = h("input", { type: "password", className: "grow", required: true, autofocus: true, autocomplete: "off", pattern: "\\s*[!-~]+\\s*" });
  const form = h("form", "alone card stack", h("h1", {}, "forkpen"),
    wasSignedIn && h("p", { className: "notice bad", role: "alert" }, "That token is not valid, or no longer."),
    h("p", "quiet", "Open the link that ", h("code", {}, "forkpen dashboard"), " prints, or paste a token from ",
      h("code", {}, "forkpen token create"), ". It is kept only in this tab."),
    h("label", {}, "Token", token), h("button", "primary", "Sign in"));
  form.onsubmit = (event) => {
    event.preventDefault();
    setToken(token.value.trim());
    done();
  };
  return form;
}
