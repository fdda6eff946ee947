// Writes a call out as a shell command or as JavaScript. The key is read from the environment.

import { urlOf } from "./api.js";
import { isRaw, targetOf } from "./call.js";

export const KEY_VARIABLE = "SMALTI_API_KEY";

/** @typedef {(call: Call, output: string, keyed: boolean) => string} Writer */

/** @param {string} word */
const quoted = (word) => (/^[\w@=./:-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/**
 * A file's name as a path that curl takes neither for stdin nor for an option.
 * @param {string} name
 */
const asPath = (name) => (name.startsWith("-") ? `./${name}` : name);

/**
 * A sample is fetched under a name that is unlikely to be a file of the user's.
 * @param {Picture} picture
 */
const pathOf = ({ file, url }) => (url ? `smalti-${file.name}` : asPath(file.name));

/**
 * curl -F gives meanings to commas, semicolons and quotes.
 * @param {string} path
 */
const inForm = (path) => (/^[\w./-]+$/.test(path) ? path : `"${path.replace(/["\\]/g, "\\$&")}"`);

/** @type {Writer} */
function curl(call, output, keyed) {
  const samples = call.files.flatMap(([, picture]) =>
    picture.url ? `curl -fsS -o ${pathOf(picture)} ${quoted(picture.url)}` : [],
  );
  const files = call.files.map(([name, picture]) =>
    isRaw(call)
      ? `--data-binary ${quoted(`@${pathOf(picture)}`)}`
      : `-F ${quoted(`${name}=@${inForm(pathOf(picture))}`)}`,
  );
  const lines = [
    `curl --fail-with-body -o ${quoted(asPath(output))}`,
    quoted(urlOf(targetOf(call))),
    keyed && `-H "Authorization: Bearer $${KEY_VARIABLE}"`,
    ...call.lists.map(([name, json]) => `--form-string ${quoted(`${name}=${json}`)}`),
    files.join(" "),
  ];
  return [...new Set(samples), lines.filter(Boolean).join(" \\\n  ")].join("\n");
}

/** @type {Writer} */
function script(call, output, keyed) {
  const text = JSON.stringify;
  /** @param {Picture} picture */
  const blob = ({ file, url }) =>
    url
      ? `await (await fetch(${text(url)})).blob()`
      : `new Blob([await fs.readFile(${text(file.name)})])`;
  const form = [
    "const body = new FormData();",
    ...call.files.map(([name, picture]) => `body.append(${text(name)}, ${blob(picture)});`),
    ...call.lists.map(([name, json]) => `body.append(${text(name)}, JSON.stringify(${json}));`),
  ];
  const lines = [
    'import fs from "node:fs/promises";',
    ...(isRaw(call) ? [`const body = ${blob(call.files[0][1])};`] : form),
    `const response = await fetch(${text(urlOf(targetOf(call)))}, {`,
    '  method: "POST",',
    keyed && `  headers: { Authorization: \`Bearer \${process.env.${KEY_VARIABLE}}\` },`,
    "  body,",
    "});",
    "if (!response.ok) throw new Error((await response.json()).detail);",
    `await fs.writeFile(${text(output)}, response.body);`,
  ];
  return lines.filter(Boolean).join("\n");
}

/** @type {Record<string, Writer>} */
export const WRITERS = { curl, fetch: script };
